/* What layers.c and its helper process say to each other. */
#pragma once

#include "base/pass.h"

enum layer_argument {
    LAYER_ARG_HOME = 1, /* the directory behind the sandbox's home */
    LAYER_ARG_USERS_HOME,
    LAYER_ARG_NAME,
    LAYER_ARG_WORKSPACE, /* for the identity */
    LAYER_ARG_MEANS,     /* "overlay" where it works, or "copy" */
    LAYER_ARGC,
};

enum layer_descriptor {
    LAYER_FD_SOCKET = 0,
    LAYER_FD_SHARES = 3,
    LAYER_FD_HIDDEN,    /* paths within the home that no copy may have */
    LAYER_FD_NAMESPACE, /* an earlier helper's, or else /dev/null */
    LAYER_FD_COUNT,
};

/* The list of shares has these strings for each. */
enum layer_field {
    LAYER_FIELD_KIND,   /* as a digit, and then 'p' if it is public and 'n' if it is needed */
    LAYER_FIELD_PATH,   /* in the sandbox */
    LAYER_FIELD_SOURCE, /* of a directory */
    LAYER_FIELD_PLACE,  /* where its private files are within the home, or "" */
    LAYER_FIELD_COUNT,
};

/* The answer is one packet. Without descriptors, it is the reason for failure. The report is a
 * list: for each share its means, as a digit, and its view; and then the paths to hide. */
enum layer_answer {
    LAYER_ANSWER_REPORT,
    LAYER_ANSWER_NAMESPACE, /* with the rest, only if overlays can be mounted */
    LAYER_ANSWER_HANDLES,   /* one for each overlay */
};

#define LAYER_MAX_OVERLAYS (PASS_MAX_FDS - LAYER_ANSWER_HANDLES)
