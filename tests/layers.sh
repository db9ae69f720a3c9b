#!/bin/sh
# Fails if a directory of src/ includes a header from one that is not below it in the table of
# docs/architecture.md. Run from the top of the source tree.
set -eu

awk '
FILENAME ~ /\.md$/ {
    if (/^\| `[a-z_]+\/`/) {
        split($0, cells, "|")
        for (i = split(cells[2], names, /[^a-z_]+/); i > 0; i--)
            row[names[i]] = FNR
    }
    next
}
/^#include "[a-z_]+\// {
    split(FILENAME, path, "/")
    split($2, header, /["\/]/)
    from = path[2]
    to = header[2]
    if (!(from in row) || !(to in row))
        problem = "the table in docs/architecture.md lacks " (from in row ? to : from) "/"
    else if (from != to && row[to] <= row[from])
        problem = to "/ is not below " from "/ in docs/architecture.md"
    else
        next
    print FILENAME ":" FNR ": " problem
    failed = 1
}
END { exit failed }
' docs/architecture.md src/*/*.[ch] >&2
