# fish completion for codecell.

function __codecell_profiles
    codecell profile 2>/dev/null | string replace -r ' +' \t
end

function __codecell_command -a name description
    complete -c codecell -n __fish_use_subcommand -a $name -d $description
end

function __codecell_after -a name
    complete -c codecell -n "__fish_seen_subcommand_from $name" $argv[2..]
end

complete -c codecell -f
__codecell_command serve 'The MCP server, on stdin and stdout'
__codecell_command run 'Run code once, as the tool would'
__codecell_command doctor 'Try each protection, and name any fix'
__codecell_command setup 'Add it to the settings of a client'
__codecell_command config 'Print the entry for a client'
__codecell_command allow 'Grant a host, a directory or a port'
__codecell_command profile 'List the profiles, or print one'
__codecell_command history 'Show what runs changed'
__codecell_command undo 'Take back what a run changed'
__codecell_command branch 'Review, apply or discard a branch'
__codecell_command log 'Show what has run'
__codecell_command stop 'End every run in this workspace'

complete -c codecell -l client -x -a 'claude codex gemini opencode vscode cursor' -d 'The client to suit'
complete -c codecell -l profile -rF -a '(__codecell_profiles)' -d 'What code may see and use'
complete -c codecell -l workspace -x -a '(__fish_complete_directories)' -d 'The project'
complete -c codecell -l python -rF -d 'The interpreter'
complete -c codecell -l allow-host -x -d 'Let code reach a host'
complete -c codecell -l wait -x -d 'Seconds a call waits before it answers'
complete -c codecell -l text-only -d 'Send no structuredContent'
complete -c codecell -l runtime -x -a 'bubblewrap container kubernetes microvm gvisor' -d 'What isolates the code'
complete -c codecell -l image -x -d 'The image for a container or a pod'
complete -c codecell -s h -l help -d 'Print a summary'
complete -c codecell -n __fish_use_subcommand -l version -d 'Print the version'

__codecell_after 'run history undo' -F
__codecell_after run -s c -l code -x -d 'The code itself'
__codecell_after run -s l -l language -x -a 'python bash' -d 'Its language'
__codecell_after run -s t -l timeout -x -d 'Seconds it may run'
__codecell_after run -l max-output -x -d 'Characters of output to keep'
__codecell_after 'run doctor log' -l json -d 'Print JSON'
__codecell_after doctor -l apparmor -d 'Print an AppArmor profile'
__codecell_after 'setup config' -a 'claude codex gemini opencode vscode cursor'
__codecell_after setup -l exclusive -d 'Turn off its own shell'
__codecell_after setup -l project -d 'Write the settings of this project'
__codecell_after setup -l remove -d 'Take it all back'
__codecell_after allow -l path -x -a '(__fish_complete_directories)' -d 'A directory to read'
__codecell_after allow -l publish -x -d 'A port to open on this machine'
__codecell_after allow -l revoke -d 'Take the grant back'
__codecell_after allow -l list -d 'Show the grants'
__codecell_after config -l ssh -x -a '(__fish_print_hostnames)' -d 'Start the server on another machine'
__codecell_after profile -a '(__codecell_profiles)'
__codecell_after branch -a 'list diff apply discard'
__codecell_after branch -l path -r -F -d 'Keep to one file or directory'
__codecell_after branch -l force -d 'Apply in spite of conflicts'
__codecell_after log -l all -d 'Show every run'
__codecell_after log -s f -l follow -d 'Show runs as they start and end'
