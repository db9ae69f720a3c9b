/* Code may give the setgid bit to a directory, where it only passes on the group, but to no file.
 * chmod and cp need that wherever a directory has the bit already. A filter cannot tell one from
 * the other, so a thread of the guest's answers for it. */
#pragma once

/* Call it before any process is started, with all signals that matter blocked. */
int setgid_supervise(void);
