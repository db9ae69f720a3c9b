/* The well-known libraries and programs that code will find, so that a model need not probe. */
#pragma once

#include "exec/context.h"

/* Appends up to two sentences, each after a blank. It runs nothing, and needs no context_open(). */
void installed_describe(struct buf *text, const struct context *context);
