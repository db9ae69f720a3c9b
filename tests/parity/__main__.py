"""Runs everyday commands bare and in $CODECELL, and compares exit status and output.

The toolchains are kept in $PARITY_HOME for the next time. Remove it to start afresh.
"""

import argparse
import collections
import fnmatch
import os
import shutil
import sys
import textwrap
import time

import cases
import runner
import toolchains
from home import Failure, Home
from indexes import Index

GITCONFIG = "[user]\nname = Ada\nemail = ada@example.test"


def chosen_cases():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="*", help="globs for the cases' names, between commas")
    parser.add_argument("--part", default="all", choices=["all", "quick"])
    options = parser.parse_args()
    return [
        case
        for case in cases.load()
        if any(fnmatch.fnmatchcase(case.name, glob) for glob in options.only.split(","))
        and (case.quick or options.part == "all")
    ]


def verdicts(home, index, case, missing):
    """`missing` gathers why toolchains could not be installed, so that each is tried once."""
    try:
        toolchains.require(case.programs)
        for name in toolchains.with_needs(case.needs):
            if name not in missing:
                try:
                    toolchains.install(home, index, name)
                    continue
                except Failure as failure:
                    missing[name] = f"{name} cannot be installed: {failure}"
            raise Failure(missing[name])
    except Failure as failure:
        return [("skipped", "", str(failure))]
    try:
        return list(runner.judge(home, index, case))
    except Failure as failure:
        return [("ERROR", "", str(failure))]


def main():
    sys.stdout.reconfigure(line_buffering=True)
    chosen = chosen_cases()
    default = f"{os.environ.get('TMPDIR') or '/var/tmp'}/codecell-parity-{os.getuid()}"
    home = Home(os.environ.get("PARITY_HOME") or default)
    # The ordinary user may be unable to read the checkout.
    shutil.copy(os.environ["CODECELL"], home.root / "codecell")
    home.write(home.path, {".gitconfig": GITCONFIG})
    home.hand_over(home.path)

    index, missing, counts, start = Index(home), {}, collections.Counter(), time.monotonic()
    for case in chosen:
        for verdict, mode, detail in verdicts(home, index, case, missing):
            counts[verdict] += 1
            print(f"{verdict:9}{case.name:38}{mode}".rstrip())
            if detail:
                print(textwrap.indent(detail[-3000:], "    "))
    tally = "".join(f", {count} {verdict.lower()}" for verdict, count in counts.items())
    print(f"{len(chosen)} cases in {time.monotonic() - start:.0f} s{tally}")
    return bool(counts["DIFFERS"] or counts["ERROR"] or not counts["same"] + counts["expected"])


sys.exit(main())
