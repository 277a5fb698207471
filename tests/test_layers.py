"""Imports point one way, the seams hold, and the kernel's stub matches the built module."""

import ast
import re

import pytest
from conftest import ROOT

from factored_mse import _kernel

PACKAGE = ROOT / "factored_mse"
LAYERS = ["_interrupts", "_errors", "_kernel", "_limits", "_options", "_diagrams", "_model", "_compile", "_formats"]
LAYERS += ["_rewards", "_solving", "_engines", "_explaining", "_presenting", "_workspace", "_api", "_cli"]
SOURCES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text(encoding="utf-8"))
    for path in PACKAGE.rglob("*.py")
    if path.parent != PACKAGE or not path.name.startswith("__")
}


def imports(*layers):
    """Each file of these layers with each thing that it imports from the package, both as paths."""
    for file, tree in SOURCES.items():
        for node in ast.walk(tree) if file[0] in layers else ():
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = node.module.split(".") if getattr(node, "module", None) else []
                package = ["factored_mse", *file[: len(file) - node.level]] if getattr(node, "level", 0) else []
                for alias in node.names:
                    root, *path = *package, *module, *alias.name.split(".")
                    if root == "factored_mse":
                        yield file, tuple(path)


def test_imports_point_one_way():
    assert {file[0] for file in SOURCES} == set(LAYERS) - {"_kernel"}
    found = list(imports(*LAYERS))
    assert len(found) > 300
    assert [(file, path) for file, path in found if LAYERS.index(path[0]) > LAYERS.index(file[0])] == []


def test_explanations_see_only_plain_records_of_solving():
    reached = {path[:2] for _, path in imports("_explaining", "_presenting") if path[0] in ("_solving", "_engines")}
    assert reached == {("_solving", "records")}


def test_no_engine_imports_another():
    assert all(path[1] == file[1] for file, path in imports("_engines") if path[0] == "_engines" and file[2:])


def test_the_command_line_keeps_to_the_api():
    assert {path[0] for _, path in imports("_cli")} <= {"_cli", "_api", "_errors", "_interrupts", "_limits"}
    for file, tree in SOURCES.items():
        for node in ast.walk(tree) if file[0] == "_cli" else ():
            if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) == "self", (file, node.lineno)


@pytest.mark.parametrize(
    ("callee", "owner"), [("Model", ("_compile", "assembly")), ("Products", ("_model", "dynamics"))]
)
def test_models_are_made_in_one_place_and_so_are_their_images(callee, owner):
    calls = ((file, node) for file, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, ast.Call))
    assert {file for file, node in calls if ast.unparse(node.func) == callee} == {owner}


def test_the_map_of_the_source_lists_every_layer_in_order():
    table = (ROOT / "docs" / "method.md").read_text(encoding="utf-8").partition("## The source")[2]
    listed = [
        name for row in re.findall(r"^\| (`_.*?) \|", table, re.MULTILINE) for name in re.findall(r"`(\w+)`", row)
    ]
    assert listed == LAYERS[::-1]


def test_the_stub_lists_what_the_kernel_has():
    for node in ast.parse((PACKAGE / "_kernel.pyi").read_text()).body:
        if isinstance(node, ast.ClassDef):
            stubbed = {member.name for member in node.body if isinstance(member, ast.FunctionDef)}
            built = set(vars(getattr(_kernel, node.name)))
            assert {name for name in built if not name.startswith("_")} <= stubbed <= built
