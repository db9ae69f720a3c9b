/* Why a machine will not start a sandbox, judged from its settings rather than from a message. */
#pragma once

#include <stdbool.h>

#define APPARMOR_DIR "/etc/apparmor.d"

struct machine_facts {
    bool is_wsl1;
    bool lacks_mount_api;     /* older than Linux 5.12 */
    bool userns_switched_off; /* by a sysctl */
    bool userns_under_apparmor;
    unsigned bwrap_profiles; /* files of AppArmor's that attach to bubblewrap */
    bool is_filtered;        /* by seccomp, as in a container */
    bool proc_is_masked;
};

struct machine_facts machine_facts_read(void);

unsigned count_bwrap_profiles(const char *dir);

/* The cause and its fix in a sentence or two, or NULL if the facts show none. */
const char *diagnose(const struct machine_facts *facts);
