/* What is in a snapshot's directory. */
#pragma once

#define SNAPSHOT_ETC "etc"
#define SNAPSHOT_DIRS "dirs" /* as strv_to_file() writes them */
