"""The architecture that docs/architecture.md describes."""

import ast
import graphlib
from pathlib import Path

import restrap

ROOT = Path(restrap.__file__).parent
MODULES = {
    ".".join(("restrap", *path.relative_to(ROOT).with_suffix("").parts)): path
    for path in ROOT.rglob("*.py")
    if path.stem != "__init__"
}
LAYERS = [
    "kernels",
    "data",
    "schemes",
    "statistics",
    "models",
    "engine",
    "inference",
    "verbs",
    "cli",
]


def imported(module):
    for node in ast.walk(ast.parse(MODULES[module].read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{name.name}" for name in node.names)
        elif isinstance(node, ast.Import):
            yield from (name.name for name in node.names)


def test_imports_form_no_cycle():
    graph = {module: set(imported(module)) & set(MODULES) for module in MODULES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(MODULES)


def test_imports_point_downward():
    def height(module):
        package = [*module.split("."), ""][1]
        return (
            LAYERS.index(package) if module.startswith("restrap.") and package in LAYERS else None
        )

    upward = [
        (module, other)
        for module in MODULES
        for other in imported(module)
        if None not in (height(module), height(other)) and height(other) > height(module)
    ]
    assert upward == []
