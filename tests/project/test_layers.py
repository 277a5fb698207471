"""Imports point one way, the seams hold, and the kernel's stub matches the built module."""

import ast
import re
from collections import Counter

import pytest
from conftest import ROOT

import factored_mse as fm
from factored_mse import _kernel
from factored_mse._cli import main
from factored_mse._engines import ENGINES
from factored_mse._objectives import Objective, goal, reward

PACKAGE = ROOT / "factored_mse"
LAYERS = ["_interrupts", "_errors", "_kernel", "_limits", "_options", "_diagrams", "_model", "_compile", "_formats"]
LAYERS += ["_rewards", "_policies", "_solving", "_objectives", "_engines", "_beliefs", "_fitting", "_values"]
LAYERS += ["_questions", "_presenting", "_explorer", "_api", "_cli"]
KINDS = {
    name
    for name, kind in (vars(goal) | vars(reward)).items()
    if isinstance(kind, type) and Objective in kind.__mro__[1:]
}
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


def is_public(path):
    return not path or path[0] in (*fm.__all__, "__version__")


def test_imports_point_one_way():
    assert {file[0] for file in SOURCES} == set(LAYERS) - {"_kernel"}
    found = [(file, path) for file, path in imports(*LAYERS) if file[0] != "_cli" or not is_public(path)]
    assert len(found) > 300
    assert [(file, path) for file, path in found if LAYERS.index(path[0]) > LAYERS.index(file[0])] == []


def nodes(*layers):
    return [(file, node) for file, tree in SOURCES.items() if file[0] in layers for node in ast.walk(tree)]


def test_renderers_see_only_plain_records_of_solving():
    reached = {path[:2] for _, path in imports("_presenting") if path[0] in ("_solving", "_engines", "_beliefs")}
    assert reached == {("_solving", "records")}


def asks_which_objective_or_engine(node):
    if isinstance(node, ast.Attribute):
        asked = ast.unparse(node).endswith(("timing.ends", "objective.units"))
        return asked or node.attr in ("by_probability", "giving_up", "aim")
    if isinstance(node, ast.Compare):
        return bool(re.search(r"objective(\.name)?\b(?!\.)|engine", ast.unparse(node)))
    if isinstance(node, ast.Name):
        return node.id in KINDS
    return isinstance(node, ast.Constant) and node.value in tuple(ENGINES)


@pytest.mark.parametrize(
    "code",
    ["model.by_probability", "timing.ends", "objective.name == 'cost'", "isinstance(x, GoalCost)", "f('dense')"],
)
def test_a_question_about_the_objective_or_the_engine_is_noticed(code):
    assert any(map(asks_which_objective_or_engine, ast.walk(ast.parse(code))))


def test_only_the_voice_knows_the_objective_and_nothing_above_the_values_knows_an_engine():
    above = nodes("_questions", "_presenting", "_api")
    assert {file for file, node in above if asks_which_objective_or_engine(node)} == {("_presenting", "voice")}
    assert [file for file, path in imports("_questions", "_presenting") if path[0] == "_engines"] == []


def test_no_renderer_searches_or_edits_a_sentence():
    editing = {"replace", "removeprefix", "removesuffix", "partition", "rpartition", "split", "rsplit", "find", "sub"}
    calls = [(file, node.func) for file, node in nodes("_presenting") if isinstance(node, ast.Call)]
    found = {(file[-1], ast.unparse(f)) for file, f in calls if isinstance(f, ast.Attribute) and f.attr in editing}
    assert {file for file, _ in found} == {
        "condition_text",
        "graphs",
        "extra",
        "wording",
        "why_html",
        "numbers",
    }  # escapes, and names


def test_no_two_public_classes_have_one_name():
    names = Counter(node.name for _, node in nodes(*LAYERS) if isinstance(node, ast.ClassDef) and node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []


def test_no_engine_imports_another():
    assert all(path[1] == file[1] for file, path in imports("_engines") if path[0] == "_engines" and file[2:])


def test_the_command_line_keeps_to_the_api():
    assert {path[0] for _, path in imports("_cli") if not is_public(path)} <= {"_cli", "_errors", "_interrupts"}
    for file, tree in SOURCES.items():
        for node in ast.walk(tree) if file[0] == "_cli" else ():
            if isinstance(node, ast.Attribute) and re.match("_[a-z]", node.attr):
                assert ast.unparse(node.value) == "self", (file, node.lineno)


def test_the_command_line_offers_every_engine():
    (engine,) = (option for option in main.commands["solve"].params if option.name == "engine")
    assert set(engine.type.choices) == {"auto", *ENGINES}


@pytest.mark.parametrize(
    ("callee", "owner"), [("Model", ("_compile", "assembly")), ("Products", ("_model", "dynamics"))]
)
def test_models_are_made_in_one_place_and_so_are_their_images(callee, owner):
    calls = ((file, node) for file, tree in SOURCES.items() for node in ast.walk(tree) if isinstance(node, ast.Call))
    assert {file for file, node in calls if ast.unparse(node.func) == callee} == {owner}


def test_the_map_of_the_source_lists_every_layer_in_order():
    table = (ROOT / "docs" / "contributing.md").read_text(encoding="utf-8").partition("## The source")[2]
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
