# shellcheck shell=bash
# Bash completion for codecell. Where it offers nothing, Bash offers file names.

# The first word of each line that `codecell profile` prints.
_codecell_profiles() {
    codecell profile 2>/dev/null | cut -d ' ' -f 1
}

_codecell_flags() {
    echo --client --profile --workspace --python --allow-host --wait --text-only --runtime --image --help
    case $1 in
    run) echo --code --language --timeout --max-output --json ;;
    doctor) echo --json --apparmor ;;
    setup) echo --exclusive --project --remove ;;
    config) echo --ssh ;;
    allow) echo --path --publish --revoke --list ;;
    branch) echo --force --path ;;
    log) echo --all --follow --json ;;
    -*) echo --version ;;
    esac
}

_codecell() {
    local current=$2 previous=$3 offer=(-W '')

    case $COMP_CWORD:$previous:$current in
    *:--profile:*) offer=(-W "$(_codecell_profiles)") ;;
    *:--runtime:*) offer=(-W 'bubblewrap container kubernetes microvm gvisor') ;;
    *:--language:* | *:-l:*) offer=(-W 'python bash') ;;
    *:--workspace:*) offer=(-A directory) && compopt -o filenames ;;
    *:--ssh:*) offer=(-A hostname) ;;
    *:*:-*) offer=(-W "$(_codecell_flags "${COMP_WORDS[1]}")") ;;
    1:*) offer=(-W 'serve run doctor setup config allow profile history undo branch log stop') ;;
    2:setup:* | 2:config:* | *:--client:*) offer=(-W 'claude codex gemini opencode vscode cursor') ;;
    2:profile:*) offer=(-W "$(_codecell_profiles)") ;;
    2:branch:*) offer=(-W 'list diff apply discard') ;;
    esac
    mapfile -t COMPREPLY < <(compgen "${offer[@]}" -- "$current")
}

complete -o default -F _codecell codecell
