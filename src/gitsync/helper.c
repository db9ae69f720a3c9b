/* The helper's start and end. */
#include "gitsync/helper.h"

#include "base/dir.h"
#include "base/procfs.h"
#include "base/utf8.h"
#include "git/gitdir.h"

#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define STAMPS "stamps"
#define POSTPONED "postponed" /* the stamps beneath it name runs */
#define SAVED_RULES "rules"
#define MAX_RULE_SETS 1000
#define CPU_SECONDS 600
#define LEAST_MEMORY (1024 * MIB)

/* As `git -c` passes them on. Nothing of the repository's may be run, nor stand in for an object.
 */
#define SETTINGS                                                                                   \
    "'core.hooksPath=/dev/null' 'core.fsmonitor=' 'core.splitIndex=false' 'index.sparse=false' "   \
    "'core.sparseCheckout=false' 'core.untrackedCache=false' 'pack.useBitmaps=false' "             \
    "'core.warnAmbiguousRefs=false'"

/* So that what root writes in another's repository is theirs. It and its gits keep the right to
 * pass through directories, such as root's state directory. */
static int become_owner(int dir)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct rights[_LINUX_CAPABILITY_U32S_3];
    struct stat owner;

    if (geteuid() != 0 || fstat(dir, &owner) < 0 || owner.st_uid == 0)
        return 0;
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 || setgroups(0, NULL) < 0 ||
        setgid(owner.st_gid) < 0 || setuid(owner.st_uid) < 0 ||
        syscall(SYS_capget, &header, rights) < 0)
        return -1;
    rights[0].inheritable |= CAP_TO_MASK(CAP_DAC_OVERRIDE);
    if (syscall(SYS_capset, &header, rights) < 0)
        return -1;
    return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0);
}

static void lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;

    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = MIN(limit.rlim_cur, most);
        setrlimit(resource, &limit);
    }
}

/* A few bytes of a pack can ask for any amount of memory, disk or time. */
static void limit_self(const struct git_helper *helper)
{
    static const int ignored[] = { SIGHUP, SIGINT, SIGPIPE, SIGTERM, SIGXFSZ };
    uint64_t memory = strtoull(helper_field(helper, FIELD_MAX_MEMORY), NULL, 10);
    uint64_t mapped = 0;

    procfs_mapped_bytes(&mapped);
    lower_limit(RLIMIT_DATA, mapped + MAX(memory, LEAST_MEMORY));
    ARRAY_FOREACH(number, ignored)
        signal(*number, SIG_IGN);
    lower_limit(RLIMIT_CPU, CPU_SECONDS);
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_FSIZE,
                MAX(strtoull(helper_field(helper, FIELD_MAX_DISK), NULL, 10), GIT_INDEX_MAX_BYTES));
}

static void add_rules(struct git_helper *helper, const struct strv *words)
{
    helper->rules = xreallocarray(helper->rules, helper->rule_count + 1, sizeof(void *));
    helper->rules[helper->rule_count++] = rule_snapshot_load(words);
}

/* A branch is applied under the rules of every profile that it was used under. */
static int load_rules(struct git_helper *helper)
{
    cleanup_strv struct strv words = { 0 }, names = { 0 };
    cleanup_buf struct buf bytes = { 0 };

    gitsync_request_list(&helper->request, FIELD_RULE, &words);
    add_rules(helper, &words);
    if (helper->verb == GITSYNC_APPLY)
        list_beneath(helper->view, SAVED_RULES, MAX_RULE_SETS, &names);
    STRV_FOREACH(name, &names) {
        cleanup_free char *path = path_join(SAVED_RULES, name);
        cleanup_fd int file = open_regular_beneath(helper->view, path);
        cleanup_strv struct strv saved = { 0 };

        if (strv_from_file(&saved, file) < 0)
            return fail(&helper->err, -EIO, "cannot read the branch's rules");
        add_rules(helper, &saved);
    }
    if (helper->verb != GITSYNC_HOLD)
        return 0;

    STRV_FOREACH(word, &words)
        buf_add(&bytes, word, strlen(word) + 1);

    cleanup_free char *path =
        path_join(SAVED_RULES, git_blob_id(bytes.data, bytes.len, GIT_SHA1_LEN).text);
    close(file_open_dir(helper->view, SAVED_RULES));
    return file_stamp(helper->view, path) ? 0 : file_save(helper, path, bytes.data, bytes.len);
}

static void load_stamps(struct git_helper *helper)
{
    cleanup_fd int file = open_regular_beneath(helper->view, STAMPS);
    cleanup_strv struct strv lines = { 0 };
    char *key;

    strv_from_file(&lines, file);
    STRV_FOREACH(line, &lines) {
        uint64_t stamp = strtoull(line, &key, 16);

        if (*key == ' ')
            stamp_set(helper, key + 1, stamp);
    }
}

static int save_stamps(struct git_helper *helper)
{
    cleanup_buf struct buf lines = { 0 };

    PATHMAP_FOREACH(uint64_t, stamp, &helper->stamps)
        if (*stamp)
            buf_printf(&lines, "%" PRIx64 " %s%c", *stamp, pathmap_path(stamp), '\0');
    return file_save(helper, STAMPS, lines.data, lines.len);
}

static int open_dir(const char *path)
{
    return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

/* Quoted, as a colon would end the path. */
static char *alternates_for(const char *common)
{
    struct buf text = { 0 };

    buf_add_str(&text, "GIT_ALTERNATE_OBJECT_DIRECTORIES=\"");
    for (; *common; common++)
        buf_printf(&text, "%s%c", strchr("\"\\", *common) ? "\\" : "", *common);
    buf_add_str(&text, "/objects\"");
    return text.data;
}

static int open_all(struct git_helper *helper, struct strv *env)
{
    const char *state = helper_field(helper, FIELD_STATE), *own = helper_field(helper, FIELD_OWN);
    int real = open_real_path(helper->common);

    if (real < 0)
        return fail(&helper->err, real, "cannot open %s: %s", helper->common, strerror(-real));

    cleanup_free char *private = path_join(GITSYNC_PRIVATE, helper_field(helper, FIELD_VIEW));
    helper->view_path =
        xasprintf("%s/" GITSYNC_VIEWS "/%s", state, helper_field(helper, FIELD_VIEW));
    helper->git = (struct repository){ (char *)helper_field(helper, FIELD_PROGRAM),
                                       .dir = open_beneath(real, own, O_PATH, 0),
                                       dir_open_locked(AT_FDCWD, state, LOCK_EX) };
    if (helper->git.lock < 0 || (helper->view = open_dir(helper->view_path)) < 0 ||
        (helper->top = open_dir(helper_field(helper, FIELD_TOP))) < 0)
        return fail_errno(&helper->err, "cannot open %s", helper->view_path);
    if (become_owner(real) < 0)
        return fail_errno(&helper->err, "root cannot act as the owner of %s", helper->common);

    size_t id_len = gitdir_id_len(real);
    helper->state = helper->git.lock;
    helper->has_reftable = file_stamp(real, "reftable");
    helper->real.files = (struct git_ref_files){ real, own, id_len };
    helper->base.files = (struct git_ref_files){ helper->view, "", id_len };
    helper->private.files =
        (struct git_ref_files){ open_beneath(helper->state, private, O_PATH | O_DIRECTORY, 0), own,
                                id_len };

    strv_add(env, ("GIT_CONFIG_PARAMETERS=" SETTINGS), "GIT_NO_REPLACE_OBJECTS=1",
             "GIT_GRAFT_FILE=/nonexistent", "GIT_NO_LAZY_FETCH=1",
             "GIT_ALLOW_PROTOCOL=", "GIT_LITERAL_PATHSPECS=1");
    strv_addf(env, "GIT_COMMON_DIR=%s", helper->common);
    helper->alternates = alternates_for(helper->common);
    /* Some plumbing reads the index, for nothing that is needed here. */
    strv_addf(env, "GIT_INDEX_FILE=%s/none", helper->view_path);
    helper->git.env = (const char *const *)env->items;
    return 0;
}

static void report_moves(struct git_helper *helper)
{
    struct gitsync_report *report = &helper->report;
    const struct git_change *head = pathmap_find(&helper->made.refs, "HEAD");

    PATHMAP_FOREACH(const struct git_change, change, &helper->made.refs) {
        struct git_id old = git_id_of(git_ref_tip(change->old));
        struct git_id new = git_id_of(git_ref_tip(change->new));

        if (after_prefix(pathmap_path(change), "refs/"))
            git_changes_put(&report->moves, pathmap_path(change), *old.text ? old.text : NULL,
                            *new.text ? new.text : NULL);
    }
    if (head) {
        const struct git_change *left = pathmap_find(&helper->made.refs, head->old);
        const char *old = !git_ref_target(head->old) ? head->old
                          : left                     ? left->old
                                                     : git_refs_get(&helper->real.refs, head->old);

        git_changes_put(&report->moves, "HEAD", old, git_refs_resolve(&helper->real.refs, "HEAD"));
        report->branch = xstrdup_or_null(git_ref_target(head->new));
    }
}

static void report_refusals(struct git_helper *helper)
{
    PATHMAP_FOREACH(struct mentions, names, &helper->refused) {
        cleanup_free char *why = utf8_printable(pathmap_path(names));

        helper_warn(
            helper,
            "These stay as the user's repository has them, here too: %s. That is because "
            "%s. The files are as the run left them, and any commits are kept under " KEPT_REFS ".",
            mentions_text(names), why);
        mentions_done(names);
    }
}

/* What a lock put off is still the work of the runs that did it, whenever it is made. */
static void note_postponed(struct git_helper *helper, bool is_postponed, bool has_postponed_more)
{
    STRV_FOREACH(id, &helper->users.runs) {
        cleanup_free char *key = path_join(POSTPONED, id);

        stamp_set(helper, key, has_postponed_more || stamp_get(helper, key));
    }
    PATHMAP_FOREACH(uint64_t, stamp, &helper->stamps) {
        const char *id = path_within(pathmap_path(stamp), POSTPONED);

        if (!id || !*stamp)
            continue;
        if (!strv_contains(&helper->users.runs, id))
            gitsync_record_add(helper->state, id, &helper->made);
        gitsync_record_set_postponed(helper->state, id, is_postponed);
        *stamp = is_postponed;
    }
}

/* Between runs there is nothing to undo, and the view's next run gets the report. */
static void leave_records(struct git_helper *helper, const struct strv *ids, bool is_postponed)
{
    const char *head = git_refs_get(&helper->real.refs, "HEAD");
    bool has_changes = helper->made.refs.count || helper->made.index.count;
    /* Than the last pass did, or a run that never used git would be given the changes too. */
    bool has_postponed_more =
        helper->verb == GITSYNC_SYNC &&
        stamp_set(helper, "wanted", is_postponed ? sync_digest_of_wanted(helper) : 0) &&
        is_postponed;

    report_moves(helper);
    report_refusals(helper);
    /* An undo must find HEAD and its branch where they were, if it is to move either or the index.
     */
    if (!pathmap_find(&helper->made.refs, "HEAD") &&
        (helper->made.index.count || pathmap_find(&helper->made.refs, head ?: "")))
        git_changes_put(&helper->made.refs, "HEAD", head, head);
    if (pathmap_find(&helper->made.refs, "HEAD") && git_ref_target(head) &&
        !pathmap_find(&helper->made.refs, head))
        git_changes_put(&helper->made.refs, head, git_refs_get(&helper->real.refs, head),
                        git_refs_get(&helper->real.refs, head));
    STRV_FOREACH(id, ids) {
        int r = (has_changes || has_postponed_more) && helper_field(helper, FIELD_KEEPS_RECORDS)
                    ? gitsync_record_add(helper->state, id, &helper->made)
                    : 1;

        helper->report.has_record = r == 0;
        if (r < 0)
            helper_warn(helper, "What this did in git cannot be undone: %s.", strerror(-r));
        gitsync_report_add(helper->state, id, &helper->report);
    }
    if (helper->verb == GITSYNC_SYNC && helper_field(helper, FIELD_KEEPS_RECORDS))
        note_postponed(helper, is_postponed, has_postponed_more);
    if (!ids->len)
        gitsync_report_add(helper->state, helper_field(helper, FIELD_VIEW), &helper->report);
}

static int serve(struct git_helper *helper)
{
    const char *entry = helper_field(helper, FIELD_ENTRY);
    static struct strv env, ids;

    helper->verb = (unsigned char)*helper_field(helper, FIELD_VERB);
    helper->common = helper_field(helper, FIELD_COMMON);
    helper->prefix = helper_field(helper, FIELD_PREFIX);
    limit_self(helper);

    int r = open_all(helper, &env) ?: load_rules(helper);
    if (r < 0)
        return r;
    load_stamps(helper);
    if (!entry)
        gitsync_users_read(helper->view, &helper->users);
    strv_add(&ids, entry);
    strv_add_all(&ids, &helper->users.runs);
    helper->message = xasprintf("codecell: %s%s", ids.len ? "run " : "a background job",
                                ids.len ? ids.items[0] : "");

    r = sync_run(helper);
    if (helper->verb == GITSYNC_CHECK_UNDO)
        return r;

    bool is_postponed = r == -EAGAIN && !entry && helper->verb == GITSYNC_SYNC &&
                        (helper->wanted.refs.count || helper->wanted.index.count);
    if (is_postponed)
        helper_warn(helper,
                    "Changes in git have not reached the user's repository yet, as %s. The next "
                    "call tries again.",
                    helper->err.text);
    leave_records(helper, &ids, is_postponed);

    struct error cause = helper->err;
    int saved = save_stamps(helper);
    helper->err = r < 0 ? cause : helper->err;
    return r ?: saved;
}

int gitsync_main(int argc, maybe_unused char **argv)
{
    /* All that it holds goes with the process. */
    static struct git_helper helper;

    if (argc != 1 || strv_from_file(&helper.request, STDIN_FILENO) < 0 ||
        !helper_field(&helper, FIELD_VERB)) {
        log_error("__git is for codecell's own use");
        return GITSYNC_FAILED;
    }

    int r = serve(&helper);
    if (r < 0)
        fputs(helper.err.text, stderr);
    if (helper_field(&helper, FIELD_ENTRY))
        return r < 0;
    return (int)helper.outcome | (r == -EAGAIN ? GITSYNC_POSTPONED : r < 0 ? GITSYNC_FAILED : 0);
}
