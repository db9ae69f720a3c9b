/* The text form of an observation. It is made from the structured form, so the two cannot differ.
 */
#pragma once

#include "base/json.h"

/* By how many characters its headings can outweigh the punctuation of the structured form. */
#define OBSERVATION_TEXT_EXCESS 32

/* The first `plain_count` files are named even if their directory is folded. The caller frees it.
 */
char *observation_text(const cJSON *observation, size_t plain_count);
