/* The half of a survey that saves the bytes of files, or notes why it cannot. survey.c finds them.
 */
#pragma once

#include "history/survey.h"

bool survey_is_cancelled(const struct survey *survey);
bool survey_may_read(const struct survey *survey, const struct stat *st);

/* Never 0. While the ledger has the same, the file need not be read. */
uint64_t status_stamp(const struct stat *st);

void survey_set_gap(struct survey *survey, const char *path, const struct stat *st, enum gap gap,
                    uint64_t serial);
/* False, with nothing done, unless its bytes came along and may be saved. */
bool survey_save_captured(struct survey *survey, const struct sighting *sighting);

/* Files are read last, once it is known what room there is. `heard` may be NULL. */
void survey_put_off(struct survey *survey, const char *path, const struct stat *st, uint64_t serial,
                    const struct tree_entry *heard);
void survey_read_unread(struct survey *survey);
