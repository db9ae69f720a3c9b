"""Lets code await a tool, which is a plain function, or give it to gather() or create_task()."""

import ast

SCHEDULERS = ("gather", "create_task", "ensure_future", "wait_for", "as_completed")


def calls_in(node: ast.AST, assigned: dict[str, ast.AST]) -> list[ast.Call]:
    """The calls whose results are that value, or its items."""
    if isinstance(node, ast.Call):
        return [node]
    if isinstance(node, ast.Name) and node.id in assigned:
        return calls_in(assigned[node.id], {})
    if isinstance(node, (ast.ListComp, ast.GeneratorExp, ast.SetComp)):
        return calls_in(node.elt, {})
    if isinstance(node, (ast.List, ast.Tuple)):
        return [call for item in node.elts for call in calls_in(item, assigned)]
    return calls_in(node.value, assigned) if isinstance(node, ast.Starred) else []


def rewrite(tree: ast.AST) -> None:
    """Any function but a tool is called as it was."""
    nodes = list(ast.walk(tree))
    assigned: dict[str, ast.AST] = {
        node.targets[0].id: node.value
        for node in nodes
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    awaited: list[ast.expr] = [node.value for node in nodes if isinstance(node, ast.Await)]
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in SCHEDULERS:
            awaited += node.args
    for call in {call for node in awaited for call in calls_in(node, assigned)}:
        choice = ast.parse(
            "(lambda f: f.aio if '__codecell_aio__' in getattr(f, '__dict__', ()) else f)(0)",
            mode="eval",
        ).body
        assert isinstance(choice, ast.Call)
        for part in ast.walk(choice):
            ast.copy_location(part, call.func)
        choice.args, call.func = [call.func], choice
