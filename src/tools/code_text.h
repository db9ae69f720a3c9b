/* Undoes what Markdown does to code. Lines keep their numbers. */
#pragma once

#include "base/error.h"

/* Takes off a fence around the whole, in place. Returns the fence's language tag, which may be
 * empty and which the caller frees, or NULL if there was no fence. */
char *code_take_fence(char *code);

/* Bash would take any other fence for a command substitution, and run what the code prints. */
int code_check_bash(const char *code, struct error *err);

/* Takes the first statement's indent off each line that has it, where it would be an error. */
void code_dedent_python(char *code);
void code_dedent_bash(char *code);
