"""A small RDDL domain with parts to fill in, the competitions' problems, and pyRDDLGym's simulator."""

from importlib.resources import files
from pathlib import Path

import pytest
from pyRDDLGym import RDDLEnv
from pyRDDLGym.core.compiler.model import RDDLLiftedModel

import factored_mse as fm
from factored_mse._formats.rddl.parsing import parsed

COMPETITIONS = Path(str(files("rddlrepository"))) / "archive" / "competitions"
SMALL = """// A domain for tests.
domain small {{
  types {{ item : object; grade : {{@low, @mid, @high}}; }};
  pvariables {{
    W(item) : {{non-fluent, real, default = 0.5}};
    PAY(grade) : {{non-fluent, int, default = 0}};
    x : {{state-fluent, bool, default = false}};
    y : {{state-fluent, bool, default = true}};
    g : {{state-fluent, grade, default = @mid}};
    go : {{action-fluent, bool, default = false}};
    {pvariables}
  }};
  cpfs {{
    x' = {x};
    y' = {y};
    g' = {g};
    {cpfs}
  }};
  reward = {reward};
  {sections}
}}
non-fluents few {{
  domain = small;
  objects {{ item : {{{items}}}; }};
  non-fluents {{ W(a) = 0.1; W(b) = 0.2; PAY(@mid) = 3; PAY(@high) = 7; }};
}}
instance one {{
  domain = small; non-fluents = few; {start}
  max-nondef-actions = {most}; horizon = {horizon}; discount = {discount};
}}
"""
DEFAULTS = {"x": "x", "y": "y", "g": "g", "reward": "0", "items": "a, b, c", "most": 1, "horizon": 2, "discount": 1.0}
DEFAULTS |= dict.fromkeys(["pvariables", "cpfs", "sections", "start"], "")
PICK = "pick(item) : {action-fluent, bool, default = false};"


def text(**parts):
    return SMALL.format(**DEFAULTS | parts)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "small.rddl"


@pytest.fixture
def small(path):
    def load(**parts):
        path.write_text(text(**parts))
        return fm.load(path)

    return load


def value(mdp):
    return fm.solve(mdp).value()


def competition(name, year=2011, kind="MDP"):
    folder = COMPETITIONS / f"IPPC{year}" / name / kind
    return folder / "domain.rddl", folder / "instance1.rddl"


def load(domain, instance):
    return fm.load(domain, instance=instance)


def simulator(*paths):
    """`pyRDDLGym.make` would build its parser again for each."""
    return RDDLEnv(RDDLLiftedModel(parsed(paths)), None, enforce_action_constraints=True)
