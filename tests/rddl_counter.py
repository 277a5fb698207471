"""An RDDL domain of one int fluent, with parts to fill in."""

import pytest

COUNTER = """domain counter {{
  types {{ shop : object; }};
  pvariables {{
    CAP(shop) : {{non-fluent, int, default = 2}};
    n : {{state-fluent, int, default = 0}};
    go : {{action-fluent, bool, default = false}};
    {pvariables}
  }};
  cpfs {{ n' = {n}; {cpfs} }};
  reward = {reward};
  {sections}
}}
non-fluents two {{ domain = counter; objects {{ shop : {{a, b}}; }}; non-fluents {{ CAP(b) = 3; }}; }}
instance one {{ domain = counter; non-fluents = two; max-nondef-actions = {most}; {horizon} discount = {discount}; }}
"""
DEFAULTS = {"n": "n", "reward": "n", "most": 1, "horizon": "horizon = 6;", "discount": 1.0}
DEFAULTS |= dict.fromkeys(["pvariables", "cpfs", "sections"], "")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "counter.rddl"


@pytest.fixture
def written(path):
    def write(**parts):
        path.write_text(COUNTER.format(**DEFAULTS | parts))
        return path

    return write


def values(model, variable):
    return [int(value) for value in model.names.values[model.names.variable(variable)]]
