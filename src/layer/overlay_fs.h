/* Overlay mounts, for branches and layers. They are made by helper processes, in namespaces of
 * their own. Root stays in its user namespace. */
#pragma once

#include "base/error.h"
#include "sandbox/identity.h"

/* False under CODECELL_OVERLAY=off. */
bool overlay_is_wanted(void);

/* Each moves the calling process: into new namespaces, or into those of another helper (a pidfd).
 * The first can leave it where it may neither mount nor write, so try it in a child. */
int overlay_unshare(const struct identity *identity);
int overlay_join(int helper, const struct identity *identity);

/* Whether writes can be laid over `lower`, if they are kept on the file system of `scratch_file`.
 */
bool overlay_suits(const char *lower, int scratch_file, const struct identity *identity);

/* An overlay would show each mount beneath its lower directory as an empty one. */
bool overlay_would_miss_mounts(const char *lower);

/* An O_PATH descriptor of a real path. For root, which mounts it at `view` first, the files of its
 * owner belong to the sandbox's user. */
int overlay_open_lower(const char *path, const char *view, const struct identity *identity,
                       struct error *err);

/* `top` takes the writes, and needs the directory `work`. If that is -1, both are only read. */
int overlay_attach(const char *view, int top, int lower, int work);

/* An overlay remembers what it has looked up, and would miss a file that its lower directory has
 * gained, lost or replaced. overlay_forget() makes it look again. The handle can be opened only
 * within the namespaces, but works outside them. */
int overlay_open_handle(int view);
void overlay_forget(int handle, bool is_read_only);

/* Whether inotify on the upper directory hears of writes that go through the overlay. */
bool overlay_reports_writes(void);
