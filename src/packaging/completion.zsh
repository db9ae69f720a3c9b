#compdef codecell

local -a profiles=(${${(f)"$(codecell profile 2>/dev/null)"}%% *})
local -a commands=(
    'serve:the MCP server, on stdin and stdout'
    'run:run code once, as the tool would'
    'doctor:try each protection, and name any fix'
    'setup:add it to the settings of a client'
    'config:print the entry for a client'
    'allow:grant a host, a directory or a port'
    'profile:list the profiles, or print one'
    'history:show what runs changed'
    'undo:take back what a run changed'
    'branch:review, apply or discard a branch'
    'log:show what has run'
    'stop:end every run in this workspace'
)
local clients='claude codex gemini opencode vscode cursor'
local -a options=(
    "--client=[the client to suit]:client:($clients)"
    '--profile=[what code may see and use]:profile:{compadd -a profiles; _files -g "*.json"}'
    '--workspace=[the project]:directory:_directories'
    '--python=[the interpreter]:interpreter:_files'
    '*--allow-host=[let code reach a host]:host:'
    '--wait=[how long a call waits before it answers]:seconds:'
    '--text-only[send no structuredContent]'
    '--runtime=[what isolates the code]:runtime:(bubblewrap container kubernetes microvm gvisor)'
    '--image=[the image for a container or a pod]:image:'
    '--help[print a summary]'
)

if [[ $words[2] == -* ]]; then
    _arguments $options '--version[print the version]'
    return
elif (( CURRENT == 2 )); then
    _describe command commands
    return
fi

shift words
(( CURRENT-- ))
case $words[1] in
run)
    options+=(
        {-c+,--code=}'[the code itself]:code:'
        {-l+,--language=}'[its language]:language:(python bash)'
        {-t+,--timeout=}'[how long it may run]:seconds:'
        '--max-output=[how much output to keep]:characters:'
        '--json[print the observation]'
        ':file:_files'
    )
    ;;
doctor) options+=('--json[print the checks as JSON]' '--apparmor[print an AppArmor profile]') ;;
config)
    options+=('--ssh=[start the server on another machine]:host:_hosts'
        ":client:($clients)")
    ;;
setup)
    options+=('--exclusive[turn off its own shell]' '--project[write the settings of this project]'
        '--remove[take it all back]' ":client:($clients)")
    ;;
allow)
    options+=('--path=[a directory to read]:directory:_directories'
        '--publish=[a port to open on this machine]:port:' '--revoke[take the grant back]'
        '--list[show the grants]' '::host:')
    ;;
profile) options+=(':profile:compadd -a profiles') ;;
history | undo) options+=(':run:' ':path:_files') ;;
branch)
    options+=('--force[apply in spite of conflicts]' '--path[keep to one file or directory]:path:_files'
        ':action:(list diff apply discard)' ':name:')
    ;;
log)
    options+=('--all[show every run]' {-f,--follow}'[show runs as they start and end]'
        '--json[print JSON]' ':run:')
    ;;
esac
_arguments $options
