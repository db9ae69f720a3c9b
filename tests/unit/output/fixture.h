/* Outputs for tests, and the checks that hold for every excerpt. */
#pragma once

#include "output/output.h"
#include "support/scratch.h"
#include "support/text.h"

#include <criterion/criterion.h>

#define HOW "read_output run=r7k2"

/* Both last until fixture_done(), which suites have as their .fini. */
struct output_store *test_store(void);
struct output *test_output(void);
void fixture_done(void);

/* Gives test_store() a directory that cannot be made. Call it first. */
void break_the_directory(void);

/* Lets files grow no larger, as a full disk would. */
void limit_files_to(size_t bytes);

void put(struct output *output, const char *text);

/* Writes the numbers as `seq` does. */
void put_numbers(struct output *output, unsigned first, unsigned last);

void put_repeated(struct output *output, const char *text, size_t times);

bool is_valid_utf8(const char *text, size_t len);

/* An excerpt's text, checked for its budget and validity. */
const char *excerpt_text(const struct output *output, uint64_t since, size_t budget);
