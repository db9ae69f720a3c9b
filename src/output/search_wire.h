/* What the server and its search process, which are the same binary, send each other. */
#pragma once

#include "output/search.h"

#define SEARCH_CPU_SECONDS 10
#define SEARCH_MAX_MEMORY (256 * MIB)

/* The saved output's file, if it has one. */
#define SEARCH_FILE_FD 3

/* Standard input holds this, then a saved_export(). */
struct search_request {
    uint64_t line, max_matches, context, budget;
    char pattern[SEARCH_MAX_PATTERN + 1];
};

/* With status 0, standard output holds this, then the page's text. */
struct search_reply {
    uint64_t next_line;
    char notice[512];
};

/* Standard error says what is wrong with the pattern. */
#define SEARCH_EXIT_BAD_PATTERN 2
#define SEARCH_EXIT_NO_MEMORY 3
