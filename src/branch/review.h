/* Ties a person's apply to the diff that they last read. */
#pragma once

#include "branch/job.h"
#include "changeset/content.h"

/* Adds an edit to the account of what was shown. `bytes` are the new ones, or NULL if they were not
 * read. */
void review_add(struct buf *shown, const struct branch_dir *dir, const struct edit *edit,
                const struct buf *bytes);

/* What was shown earlier of other paths still counts. */
int review_save(struct branch_job *job, const struct buf *shown, struct error *err);

/* Once the job's path has been applied. */
void review_forget(struct branch_job *job);

/* Before the branch is removed. If the model discards one that has been read, the next of its name
 * counts as changed. */
int review_end(const struct branch_job *job, struct error *err);

/* Fails if a diff has been read, and the proposal is no longer what it showed. */
int review_check(const struct branch_job *job, struct error *err);
