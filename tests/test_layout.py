import ast
from pathlib import Path

import animateanything_core

CORE = Path(animateanything_core.__file__).parent
LAYERS = (
    "motion",
    "decompose",
    "render",
    "formats",
    "guidance",
    "networks",
    "perception",
    "scene",
    "footage",
    "actions",
    "cogvideox",
    "live",
    "training",
)


def imported_layers(file):
    package = file.relative_to(CORE).parts[:-1]
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level > len(package):
            yield (node.module or "").split(".")[0]


def test_imports_point_one_way():
    for index, layer in enumerate(LAYERS):
        for file in (CORE / layer).rglob("*.py"):
            assert not set(imported_layers(file)) & set(LAYERS[index + 1 :]), file
