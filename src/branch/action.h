/* Listing, comparing, applying and discarding branches, for the model and for a person. Actions
 * run off the loop, one at a time. */
#pragma once

#include "branch/branch.h"

enum branch_verb {
    BRANCH_LIST,
    BRANCH_DIFF,
    BRANCH_APPLY,
    BRANCH_DISCARD,
};

/* As the tool and the command line spell them. */
bool branch_verb_parse(const char *name, enum branch_verb *ret);

struct branch_summary {
    char *name;
    size_t created, modified, deleted, conflicts;
    bool is_busy;
    bool is_unreadable; /* its counts are unknown */
};

struct branch_outcome {
    int status; /* unless it is 0, the workspace and the branch are as they were */
    struct error error;

    struct branch_summary *branches; /* all of them for a list, else the one */
    size_t count;
    char *diff;
    char *undo_id;       /* of an apply, if it was recorded */
    char *headline;      /* all of the above but the diff, in words */
    struct strv notices; /* sentences */
};

struct branch_request {
    enum branch_verb verb;
    const char *name; /* NULL for a list; need last only for the call */
    const char
        *path; /* the same; within the workspace, to which a diff or an apply keeps, or NULL */
    size_t max_chars; /* for the headline, the notices and the diff together */

    /* A person may apply what waits for review, and need not wait for runs to end. Protected paths
     * are left out of their apply, where the model's is refused. */
    bool by_person;
    bool force; /* overwrite conflicts */

    /* Once, from the loop. The outcome is borrowed. */
    void (*on_done)(void *data, const struct branch_outcome *outcome);
    void *data;
};

struct branch_action *branch_act(struct branches *branches, const struct branch_request *request);

/* No callback follows. An apply that has begun to change the workspace goes on to its end. */
void branch_action_abandon(struct branch_action *action);
