/* A profile with its `extends` chain merged and checked: all that the rest of the program knows of
 * its settings. */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "base/strv.h"

enum workspace_mode {
    WORKSPACE_WRITE,
    WORKSPACE_READ,
    WORKSPACE_NONE,
    WORKSPACE_BRANCH, /* writes wait in a branch, which only a person can apply */
};

enum audit_mode {
    AUDIT_FULL,
    AUDIT_HASH, /* of the code, in its place */
    AUDIT_OFF,
};

struct profile_mount {
    char *path; /* absolute and normalised; it may not exist, or lead through symlinks */
    bool write, optional;
};

struct profile_language {
    char *name, *suffix;
    char *description;   /* or NULL */
    struct strv command; /* not empty; the file goes in place of {file}, or else last */
    struct strv aliases;
};

struct limits {
    double timeout, max_timeout, idle; /* seconds */
    uint64_t memory, disk;             /* bytes, for each sandbox */
    unsigned processes;                /* threads count */
    double cpus;
    unsigned sessions;
    unsigned sandboxes; /* alive at once for calls without a session; the rest queue */
};

struct profile {
    char *name;        /* as asked for, or the real path if a file was asked for */
    struct strv files; /* the real paths of the files it was read from */
    cJSON *resolved;   /* itself a valid profile */

    struct {
        enum workspace_mode mode;
        struct strv protect, hide; /* fnmatch patterns from the workspace root */
        struct strv unprotect;     /* exceptions to both that are still in force */
        bool history;
        bool git_commits;
    } workspace;
    struct {
        uint64_t max_file, max_total; /* bytes */
        double max_days;
    } history;
    struct {
        struct strv allow;   /* as written: host, *.domain, either with :port */
        bool indexes;        /* the hosts that the toolchains' settings name are to be added */
        uint64_t rate;       /* bytes a second, or 0 for no limit */
        struct strv publish; /* ports, in decimal */
    } network;
    bool grants; /* a person can be asked, and `codecell allow` counts */
    struct {
        enum audit_mode mode;
    } audit;
    struct {
        bool are_all;
        struct strv names; /* otherwise */
    } toolchains;
    struct profile_mount *mounts;
    size_t mount_count;
    struct strv devices; /* glob patterns beneath /dev */
    struct profile_language *languages;
    size_t language_count;
    char *runtime;
    char *image; /* if the runtime has one, once the command line has been applied; else NULL */
    struct {
        struct strv set;  /* NAME=VALUE */
        struct strv pass; /* names */
    } env;
    struct limits limits;
    struct {
        bool subprocesses; /* false leaves Python only */
        bool sockets;      /* false leaves Unix sockets only */
    } sandbox;
    struct {
        char *path; /* absolute, or a name; NULL to look for one */
        struct strv preload;
    } python;
    struct {
        size_t max_chars;
        bool structured;
    } output;
};

/* `name` is a built-in or user profile, or a file if it has a slash or ends in .json; NULL means
 * `default`. Errors name the file, the line and the cause. */
int profile_load(const char *name, struct profile **ret, struct error *err);
void profile_free(struct profile *profile);

/* Directly, or through a branch. */
static inline bool profile_writes_workspace(const struct profile *profile)
{
    return profile->workspace.mode == WORKSPACE_WRITE ||
           profile->workspace.mode == WORKSPACE_BRANCH;
}

static inline bool profile_commits(const struct profile *profile)
{
    return profile_writes_workspace(profile) && profile->workspace.git_commits;
}

/* Whether a host is allowed, or could come to be. */
static inline bool profile_has_proxy(const struct profile *profile)
{
    return profile->sandbox.sockets && (profile->network.allow.len || profile->grants);
}

/* Whether any connection could enter or leave a sandbox. */
static inline bool profile_has_network(const struct profile *profile)
{
    return profile_has_proxy(profile) || profile->network.publish.len;
}

static inline bool profile_allows_open_network(const struct profile *profile)
{
    return cJSON_IsTrue(json_get(json_get(profile->resolved, "kubernetes"), "allow_open_network"));
}

static inline bool profile_emulates(const struct profile *profile)
{
    return streq(profile->runtime, "microvm") &&
           cJSON_IsTrue(json_get(json_get(profile->resolved, "microvm"), "emulate"));
}

/* The entries of mcp.servers, each under its name; or NULL if there is none. */
static inline const cJSON *profile_tool_servers(const struct profile *profile)
{
    const cJSON *servers = json_get(json_get(profile->resolved, "mcp"), "servers");

    return servers && servers->child ? servers : NULL;
}

/* Whether any of those has that key. */
bool profile_has_server_with(const struct profile *profile, const char *key);

/* Adds the names of the built-in profiles, then the user's. */
void profile_list(struct strv *names);
