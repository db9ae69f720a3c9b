/* Explains a program, a path or a port that the user has and the sandbox has not. It never tells
 * whether something that code cannot see exists. */
#pragma once

#include "tools/tool.h"

/* Adds at most one notice of each kind, from the output of a run that failed. */
void missing_explain(const struct toolbox *toolbox, const struct run *run, const char *evidence,
                     struct strv *notices);
