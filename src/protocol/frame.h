/* What the server and the guest say to each other, over the socket on the guest's standard input.
 * Both come from the same build, so integers are in host order. The server treats every frame it
 * receives as hostile. */
#pragma once

#include "base/buf.h"

/* Inside the sandbox. GUEST_RUN_DIR is a writable tmpfs directory that the guest creates. */
#define SANDBOX_HOSTNAME "codecell"
#define GUEST_BINARY "/.codecell/guest"
#define GUEST_RUN_DIR "/run/codecell"
#define NODE_DRIVER                                                                                \
    GUEST_RUN_DIR "/node.cjs" /* a language whose command names it has KERNEL_NODE */

#define FRAME_MAX_PAYLOAD (256 * KIB)
#define GUEST_MAX_CODE (8 * MIB)
#define GUEST_MAX_INPUT (32 * MIB)  /* sent to a run, and not yet taken */
#define GUEST_MAX_RUN_ENV (2 * KIB) /* all the variables for one run alone */
#define GUEST_MAX_IMAGES 8          /* for one run */

enum frame_type {
    /* Server to guest, in answer to FRAME_HELLO, with run 0. No interpreter starts before
     * FRAME_PREPARE. */
    FRAME_ENV = 1, /* NAME=VALUE for the code; before a FRAME_CODE, for that run alone */
    FRAME_CWD,     /* where code starts, which may have been mounted only just now */
    FRAME_PYTHON,  /* the interpreter's path; left out if there is none */
    FRAME_PRELOAD, /* a module for Python to import ahead, if it is installed */
    FRAME_FILTER,  /* a seccomp program for interpreters to load, on top of the guest's own */
    FRAME_PREPARE, /* struct frame_prepare: start interpreters ahead of the first run */

    /* Server to guest. One run is in the foreground at a time; its number is never 0. Frames for a
     * run that has ended are ignored. */
    FRAME_CODE,       /* the next piece of the code */
    FRAME_SOURCE,     /* a path at which to leave the code so far; Bash code that runs it follows */
    FRAME_START,      /* struct frame_start */
    FRAME_INPUT,      /* the next piece of standard input */
    FRAME_INPUT_END,  /* end of file after what was sent */
    FRAME_INTERRUPT,  /* SIGINT to the interpreter and to the processes this run started */
    FRAME_KILL,       /* SIGKILL to the same */
    FRAME_SWEEP,      /* any run: SIGKILL to every process but the interpreters and their copies */
    FRAME_EVICT,      /* any run: SIGKILL to the copies of Python that checkpoints have parked */
    FRAME_TOOL_REPLY, /* the next piece of it, with the call's number in place of a run's */
    FRAME_TOOL_END,   /* of that reply */

    /* Guest to server. Pieces of one type are joined. */
    FRAME_HELLO,  /* the sandbox is set up */
    FRAME_STDOUT, /* these two go on after FRAME_DONE, from the run's background jobs */
    FRAME_STDERR,
    FRAME_RESULT,
    FRAME_ERROR_TYPE,
    FRAME_ERROR_MESSAGE,
    FRAME_TRACEBACK,
    FRAME_IMAGE,       /* the next piece of an image file */
    FRAME_IMAGE_END,   /* the workspace or other path that it came from, or nothing */
    FRAME_NOTICE,      /* one whole sentence for the model */
    FRAME_INPUT_TAKEN, /* a uint64_t: how much of the input has been passed on so far */
    FRAME_DONE,        /* struct frame_done; follows all that the foreground wrote */
    FRAME_CLOSED,      /* in a session, after FRAME_DONE: no more output will come for this run */

    /* Guest to server, with a number for the call in place of a run's. See tool_call.h. */
    FRAME_TOOL_BEGIN,   /* code has connected */
    FRAME_TOOL_REQUEST, /* the next piece of what it wrote */
    FRAME_TOOL_CANCEL,  /* it has gone */

    /* With the static guest only, whose FRAME_HELLO is a struct frame_hello. See remote.h. */
    FRAME_CONFINE,    /* to it, in answer: struct frame_confine */
    FRAME_OWN_FILTER, /* next: a seccomp program for it to load */
    FRAME_MEASURE,    /* to it: asks for FRAME_USAGE */
    FRAME_USAGE,      /* from it, also before each FRAME_DONE: struct frame_usage */
    FRAME_LISTEN,     /* to it: struct endpoint */
    FRAME_UNLISTEN,   /* the same; from it if it cannot, with the errno in place of a run */
    FRAME_BOOT,       /* before all, to a microVM's jail once it is guarded: its RLIMIT_FSIZE */

    /* Either way, with the stream's number in place of a run's. See mux.h. */
    FRAME_STREAM_OPEN, /* struct endpoint: where the guest has accepted, or is to connect */
    FRAME_STREAM_DATA,
    FRAME_STREAM_TAKEN, /* a uint32_t: so many more bytes have left the window */
    FRAME_STREAM_END,   /* no more data will come */
    FRAME_STREAM_CLOSE, /* nor be taken */
    FRAME_STREAM_RESET, /* the same, and what came is not all that was meant to */
};

struct frame_header {
    uint32_t type, run, len;
};

/* An interpreter that the guest can drive. Other languages are scripts that Bash starts. */
enum kernel {
    KERNEL_PYTHON,
    KERNEL_BASH,
    KERNEL_NODE, /* takes what came before FRAME_SOURCE; the Bash code starts Node */
    KERNEL_COUNT,
};

/* As the `language` argument has it. Not for KERNEL_NODE, whose languages a profile names. */
const char *kernel_name(enum kernel kernel);

enum run_kind {
    RUN_CODE,
    /* In a session: save or bring back the state of all kernels. The code is the checkpoint's name.
     * Unless the exit code is 0, nothing has changed and standard error says why. */
    RUN_CHECKPOINT,
    RUN_RESTORE,
};

struct frame_prepare {
    uint64_t max_file_bytes;      /* RLIMIT_FSIZE */
    uint32_t max_processes;       /* RLIMIT_NPROC, or 0 */
    uint32_t kernels;             /* a bit for each enum kernel worth starting ahead */
    uint32_t has_tools;           /* of other MCP servers */
    uint32_t withholds_user_site; /* from the first Python, until its run */
};

enum {
    /* The interpreter's state and background jobs outlast the run. Without it the run ends as a
     * script does, every other process is killed before FRAME_DONE, and no run follows. */
    START_IN_SESSION = 1 << 0,
    /* Standard input is at end of file from the start, and no FRAME_INPUT follows. */
    START_NO_INPUT = 1 << 1,
};

struct frame_start {
    uint32_t kind, kernel, flags;
};

enum {
    /* What earlier runs in this kernel left is gone: the interpreter died, now or while idle. */
    DONE_STATE_LOST = 1 << 0,
    /* Bash ended without saving, through `exec` or a kill: this run's changes to its variables and
     * directory are gone, and earlier ones remain. */
    DONE_STATE_UNSAVED = 1 << 1,
};

struct frame_done {
    uint64_t cpu_us, peak_memory_bytes; /* for this run alone, children included */
    uint32_t exit_code;                 /* 128+N for signal N */
    uint32_t flags;
    uint32_t processes_left; /* but for the guest and interpreters, before any was killed */
    uint32_t parked_copies;  /* of Python, which are not among those: see FRAME_EVICT */
};

/* Appends one frame, or several of the same type if the payload is over FRAME_MAX_PAYLOAD. */
void frame_add(struct buf *out, enum frame_type type, uint32_t run, const void *payload,
               size_t len);

struct frame {
    uint32_t type, run;  /* unchecked */
    const char *payload; /* points into the bytes parsed, at any alignment */
    size_t len;
};

/* Returns the bytes taken by the frame at the start of `bytes`, 0 if it is not all there yet, or
 * -EMSGSIZE if its length is over the maximum. */
ssize_t frame_parse(const char *bytes, size_t len, struct frame *ret);
