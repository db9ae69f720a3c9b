"""Answers one question over 200 files through the official filesystem server, in two ways.

A model that calls the server's tools itself reads every file. One that calls them from code reads
only the answer. This counts the characters of the results that reach the model each way.
"""

from __future__ import annotations

import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from client import Server
from walkthrough import scratch_server, step

PACKAGE = "@modelcontextprotocol/server-filesystem"


def write_invoices(directory: Path) -> None:
    chance = random.Random(1)
    for number in range(200):
        invoice = {
            "customer": f"customer-{chance.randrange(20)}",
            "paid": chance.random() < 0.7,
            "lines": [
                {"item": f"part-{chance.randrange(1000)}", "cents": chance.randrange(100, 90000)}
                for _ in range(chance.randrange(2, 20))
            ],
        }
        (directory / f"{number}.json").write_text(json.dumps(invoice, indent=2))


def tool_by_tool(command: list[str], directory: Path) -> tuple[str, int]:
    """The answer, and how much a model would have read to find it."""
    owed: Counter[str] = Counter()
    with Server(*command) as files:
        paths = files.tool("search_files", path=str(directory), pattern="*.json").text
        texts = [files.tool("read_text_file", path=path).text for path in paths.splitlines()]
    for invoice in map(json.loads, texts):
        if not invoice["paid"]:
            owed[invoice["customer"]] += sum(line["cents"] for line in invoice["lines"])
    return str(owed.most_common(1)), len(paths) + sum(map(len, texts))


def from_code(command: list[str], directory: Path) -> tuple[str, int]:
    entry = {"command": command[0], "args": command[1:], "tools": ["search_files", "read_text_*"]}
    profile = directory.with_name("profile.json")
    profile.write_text(json.dumps({"mcp": {"servers": {"files": entry}}}))

    with scratch_server(None, "--profile", str(profile)) as cell:
        found = step(cell, "from codecell import find_tools; find_tools('read search')")
        answered = step(
            cell,
            f"""
            import collections, json
            from codecell import tools

            owed = collections.Counter()
            found = tools.files.search_files(path={str(directory)!r}, pattern="*.json")
            for path in found["content"].splitlines():
                invoice = json.loads(tools.files.read_text_file(path=path)["content"])
                if not invoice["paid"]:
                    owed[invoice["customer"]] += sum(line["cents"] for line in invoice["lines"])
            owed.most_common(1)
            """,
        )
    return answered.fields["result"], len(found.text) + len(answered.text)


def main() -> None:
    installed = shutil.which("mcp-server-filesystem")
    with tempfile.TemporaryDirectory(prefix="codecell-example-") as scratch:
        directory = Path(scratch, "invoices")
        directory.mkdir()
        write_invoices(directory)
        command = [*([installed] if installed else ["npx", "--yes", PACKAGE]), str(directory)]

        print("Which customer owes the most?\n")
        expected, direct = tool_by_tool(command, directory)
        answer, in_code = from_code(command, directory)
    if answer != expected:
        sys.exit(f"the answers differ: {answer} and {expected}")
    print(f"Characters that reached the model: {direct} tool by tool, and {in_code} from code.")
    print(f"That is {direct / in_code:.0f} times fewer.")


if __name__ == "__main__":
    main()
