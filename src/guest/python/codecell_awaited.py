"""Lets code await a tool, which is a plain function, or give it to gather() and the like.

Where it is plain that a call is to be awaited, the tool's `aio` is called instead. Any other call
is made at once, and its value can be awaited all the same.
"""

import ast
from collections.abc import Iterator

SCHEDULERS = ("gather", "create_task", "ensure_future", "wait_for", "as_completed")


def through(function: str, node: ast.expr) -> ast.expr:
    """As the argument of one of codecell.py's functions."""
    call = ast.parse(f"__import__('codecell').{function}(0)", mode="eval").body
    assert isinstance(call, ast.Call)
    for part in ast.walk(call):
        ast.copy_location(part, node)
    call.args = [node]
    return call


def schedulers_in(tree: ast.AST) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and isinstance(node.func, (ast.Name, ast.Attribute)):
            name = ast.unparse(node.func)
            if name == "asyncio.run" or name.rpartition(".")[2] in SCHEDULERS:
                yield node


def calls_in(node: ast.AST) -> list[ast.Call]:
    """The calls whose results are that value, or its items."""
    if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.SetComp)):
        return calls_in(node.elt)
    if isinstance(node, (ast.List, ast.Tuple)):
        return [call for item in node.elts for call in calls_in(item)]
    if isinstance(node, ast.Starred):
        return calls_in(node.value)
    return [node] if isinstance(node, ast.Call) else []


def is_scheduled_next(name: str, statements: list[ast.stmt]) -> bool:
    """Whether the first of them that uses the name does nothing else with it."""
    for statement in statements:
        uses = {n for n in ast.walk(statement) if isinstance(n, ast.Name) and n.id == name}
        given = (argument for call in schedulers_in(statement) for argument in call.args)
        if uses:
            return uses <= {n.value if isinstance(n, ast.Starred) else n for n in given}
    return False


def rewrite(tree: ast.AST) -> None:
    awaits = [node for node in ast.walk(tree) if isinstance(node, ast.Await)]
    schedulers = list(schedulers_in(tree))
    awaited = [node.value for node in awaits] + [a for call in schedulers for a in call.args]
    for node in ast.walk(tree):
        body = getattr(node, "body", None)
        body = body if isinstance(body, list) else []
        for at, first in enumerate(body):
            if isinstance(first, ast.Assign) and isinstance(first.targets[0], ast.Name):
                if calls_in(first.value) and is_scheduled_next(first.targets[0].id, body[at + 1 :]):
                    awaited.append(first.value)
    for call in {call for node in awaited for call in calls_in(node)} | set(schedulers):
        call.func = through("_for_awaiting", call.func)
    for each in awaits:
        each.value = through("_awaitable", each.value)
