# shellcheck shell=bash
# Carries Bash's state from one call of a session to the next, as a script that recreates it.
# The code may have redefined any command, hence `builtin` throughout.
# shellcheck disable=SC2016,SC2064 # much of this is text for Bash to expand later

# Sets __codecell_names to the variables that are not Bash's own. Only `declare -p` lists those
# that have no value yet, and going through a file saves a fork. Node loads the state too, perhaps
# while the next Bash does, so each parent has a file of its own.
__codecell_list_variables() {
    builtin local __codecell_word __codecell_name __codecell_rest
    __codecell_names=()
    builtin declare -p >|"/run/codecell/scratch.$PPID" || builtin return
    # Not in front of `read`, where Bash would rebuild its whole environment for every line.
    builtin local IFS=' ='
    while builtin read -r __codecell_word __codecell_rest __codecell_name __codecell_rest; do
        case $__codecell_name in
        BASH_ENV) __codecell_names+=(BASH_ENV) ;;
        __codecell_* | _ | BASH | BASH_* | BASHOPTS | BASHPID | COMP_WORDBREAKS | DIRSTACK | \
            EPOCHREALTIME | EPOCHSECONDS | EUID | FUNCNAME | GROUPS | HISTCMD | LINENO | OPTIND | \
            PIPESTATUS | POSIXLY_CORRECT | PPID | PWD | RANDOM | SECONDS | SHELLOPTS | SRANDOM | UID) ;;
        *) [[ $__codecell_word != declare ]] || __codecell_names+=("$__codecell_name") ;;
        esac
    done <"/run/codecell/scratch.$PPID"
}

__codecell_print_state() {
    builtin printf '__codecell_directory=%q\n' "${PWD-}"
    builtin declare -p -- "${__codecell_names[@]}"
    builtin printf %s "${__codecell_undo-}"
    builtin umask -p
    builtin shopt -p

    # Functions come last, as they may be named like the commands above, and must parse as printed.
    builtin printf 'shopt -s extglob; shopt -u expand_aliases\n'
    builtin alias -p
    builtin declare -f
    builtin shopt -q extglob || builtin printf 'builtin shopt -u extglob\n'
    ! builtin shopt -q expand_aliases || builtin printf 'builtin shopt -s expand_aliases\n'

    # The guest keeps only a file that ends so, which one on a full disk does not.
    builtin printf '\n# whole\n'
}

# After an exit from within a function, its local variables hide the global ones. Marks each
# global, and unsets whatever is found in front of the mark.
__codecell_drop_locals() {
    builtin local __codecell_name __codecell_line
    for __codecell_name in "${__codecell_names[@]}"; do
        [[ -R $__codecell_name ]] && builtin continue
        builtin declare -gt -- "$__codecell_name" || builtin continue
        while builtin declare -p -- "$__codecell_name" >|"/run/codecell/scratch.$PPID" &&
            builtin read -r __codecell_line <"/run/codecell/scratch.$PPID" &&
            [[ ! $__codecell_line =~ ^declare\ -[[:alpha:]]*t ]]; do
            builtin unset -v -- "$__codecell_name" || builtin break
        done
        builtin declare -g +t -- "$__codecell_name"
    done
}

# Leaves $? as it was, for the code's own EXIT trap.
__codecell_save() {
    builtin local __codecell_status=$? __codecell_names -
    builtin set +aeuvxET
    if ! __codecell_list_variables; then
        builtin return "$__codecell_status"
    elif ((${#FUNCNAME[@]} > 2)); then
        (__codecell_drop_locals; __codecell_print_state >|/run/codecell/state.new)
    else
        __codecell_print_state >|/run/codecell/state.new
    fi
    builtin return "$__codecell_status"
}

# Sets one trap on the code's behalf.
__codecell_set_trap() {
    builtin local __codecell_save='{ \__codecell_save && \builtin :; } 2>/dev/null'
    case ${2^^}:$1 in
    EXIT:- | EXIT: | 0:- | 0:)
        ((BASHPID == $$)) || __codecell_save=-
        builtin trap -- "$__codecell_save" EXIT
        ;;
    EXIT:* | 0:*)
        # Before, as the action may exit, and after, as it may change something.
        ((BASHPID == $$)) || __codecell_save=
        builtin trap -- "$__codecell_save"$'\n'"$1"$'\n'"$__codecell_save" EXIT
        ;;
    *) builtin trap -- "$1" "$2" ;;
    esac
}

# Bash has one EXIT trap, which the code may want as well.
trap() {
    { builtin local - __codecell_action __codecell_condition __codecell_status=0 && builtin set +x; } 2>/dev/null
    [[ ${1-} != -- ]] || builtin shift
    if (($# == 0)) || [[ $1 == -?* ]]; then
        builtin trap "$@"
        builtin return
    fi
    if (($# == 1)) || [[ $1 =~ ^[0-9]+$ ]]; then
        builtin set -- - "$@"
    fi
    for __codecell_condition in "${@:2}"; do
        case ${__codecell_condition^^}:$1 in
        # Bash would put the old one back as this function returns.
        ERR:-) builtin trap '' ERR ;;
        RETURN:- | DEBUG:-) builtin trap - "$__codecell_condition" ;;
        # These are meant for the caller, not for this function.
        RETURN:?* | DEBUG:?*)
            __codecell_action='case ${FUNCNAME-} in trap | __codecell_*) ;; *) '$1$'\n;; esac'
            builtin trap -- "$__codecell_action" "$__codecell_condition"
            ;;
        *) __codecell_set_trap "$1" "$__codecell_condition" ;;
        esac || __codecell_status=$?
    done
    builtin return "$__codecell_status"
}
declare -ft trap

# Goes back to where the last call ended, leaving OLDPWD as that call did.
__codecell_return() {
    builtin local OLDPWD
    builtin cd -- "$1" ||
        builtin printf "Bash's directory %s is gone, so this call began in %s." "$1" "$PWD" \
            >|/run/codecell/notice
}

# Exports the variables that are for this call alone. __codecell_undo puts back what they hide.
__codecell_borrow_variables() {
    builtin local __codecell_variable __codecell_name
    while IFS= builtin read -r -d '' __codecell_variable; do
        __codecell_name=${__codecell_variable%%=*}
        __codecell_undo+="unset -v $__codecell_name"$'\n'${!__codecell_name+${!__codecell_name@A}}$'\n'
        builtin export -- "${__codecell_variable?}"
    done </run/codecell/variables
}

# One command, so that it is parsed before the state brings any aliases.
{
    shopt -s expand_aliases
    if [[ -z ${__codecell_mode-} ]]; then
        __codecell_list_variables && unset -v -- "${__codecell_names[@]}"
        # shellcheck source=/dev/null
        source /run/codecell/state
        TMOUT=0 builtin read -r -N 1 __codecell_mode || builtin exit
        __codecell_return "${__codecell_directory:-.}"
    fi
    builtin test "$__codecell_mode" != S || __codecell_borrow_variables
    builtin unset __codecell_mode __codecell_names __codecell_directory
    __codecell_set_trap - EXIT
} 2>/dev/null
