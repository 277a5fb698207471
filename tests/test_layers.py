"""Imports point one way, and the kernel's stub matches the built module."""

import ast

from conftest import ROOT

from factored_mse import _kernel

PACKAGE = ROOT / "factored_mse"
LAYERS = ["_errors", "_kernel", "_limits", "_diagrams", "_model", "_flat", "_formats", "_solving", "_explaining"]
LAYERS += ["_presenting", "_api", "_cli"]
BESIDE_THE_SOLVER = {"_flat", "_formats"}


def test_imports_point_one_way():
    for path in PACKAGE.glob("*/**/*.py"):
        parts = path.relative_to(PACKAGE).parts
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.level == len(parts):
                imported = (node.module or node.names[0].name).split(".")[0]
                assert LAYERS.index(imported) <= LAYERS.index(parts[0]), path
                assert imported not in BESIDE_THE_SOLVER or parts[0] not in ("_solving", "_explaining"), path


def test_the_stub_lists_what_the_kernel_has():
    for node in ast.parse((PACKAGE / "_kernel.pyi").read_text()).body:
        if isinstance(node, ast.ClassDef):
            stubbed = {member.name for member in node.body if isinstance(member, ast.FunctionDef)}
            built = set(vars(getattr(_kernel, node.name)))
            assert {name for name in built if not name.startswith("_")} <= stubbed <= built
