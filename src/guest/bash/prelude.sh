# shellcheck shell=bash
# Bash reads this as BASH_ENV and only then opens its script, so it can be started before there is
# any code. The first byte of standard input says that the script is there, and how to run it: s in
# a session and o outside one, in capitals if there are variables for this run alone.

unset BASH_ENV

# Left to itself, Bash carries on after an interrupt that the foreground command survived.
trap '{ \builtin exit 130; } 2>/dev/null' INT

# Saved state shows that this is a session, and can be loaded before the wait.
if [[ ! -e /run/codecell/state ]]; then
    TMOUT=0 read -r -N 1 __codecell_mode || exit
fi
# One command, so that it is parsed before a session's state brings any aliases.
{
    if [[ ${__codecell_mode-s} == [sS] ]]; then
        # shellcheck source=src/guest/bash/session.sh
        source /run/codecell/session.sh
    else
        if [[ $__codecell_mode == O ]]; then
            mapfile -d '' __codecell_variables </run/codecell/variables
            export -- "${__codecell_variables[@]}"
        fi
        unset __codecell_mode __codecell_variables
    fi

    # Files that code may not write lie outside a sparse checkout, where `git grep` would pass over
    # them. The setting that has it look would have other commands try to write them.
    if [[ -e /run/codecell/uses-git-grep ]] && ! builtin declare -F git >/dev/null; then
        git() {
            { builtin local - __codecell_word __codecell_last= && builtin set +x; } 2>/dev/null
            for __codecell_word; do
                [[ $__codecell_word == -* || $__codecell_last == -[cC] ]] || builtin break
                __codecell_last=$__codecell_word
            done
            [[ ${__codecell_word-} != grep ]] ||
                builtin set -- -c sparse.expectFilesOutsideOfPatterns=false "$@"
            builtin command git "$@"
        }
    fi
}
