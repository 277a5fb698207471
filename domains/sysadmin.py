"""Keep a network running. A computer is likelier to fail beside a failed one, and one can be rebooted at each step.

Our own model, after the published description of SysAdmin (Guestrin, Koller and Parr, 2001).
"""

from collections.abc import Iterable
from typing import Literal

import factored_mse as fm


def build(*, computers: int = 8, shape: Literal["ring", "line", "star"] | Iterable[tuple[int, int]] = "ring") -> fm.MDP:
    """`shape` is a name, or the links as pairs of computers, numbered from 1. Computer 1 starts down."""
    numbers = range(1, computers + 1)
    line = [(i, i + 1) for i in numbers[:-1]]
    shapes = {"ring": [*line, (computers, 1)], "line": line, "star": [(1, i) for i in numbers[1:]]}
    if isinstance(shape, str) and shape not in shapes:
        raise fm.InputError(f"the shape must be 'ring', 'line', 'star' or a list of links, not {shape!r}")
    links = list(shapes[shape] if isinstance(shape, str) else shape)
    if computers < 1 or not all(isinstance(link, tuple | list) and len(link) == 2 for link in links):
        raise fm.InputError("there must be a computer, and each link must be a pair, as a graph's `edges` are")
    links = [(a, b) for a, b in links if a != b]

    model = fm.Builder(discount=0.95)
    model.action("wait")
    for i in numbers:
        model.variable(f"c{i}", ["up", "down"], start="down" if i == 1 else "up")
        model.action(f"reboot_c{i}", cost=0.75)
        model.cpt(f"c{i}", {"up": 0.98, "down": 0.02}, when=f"c{i} = up")
        model.cpt(f"c{i}", "up", action=f"reboot_c{i}")
        model.reward(f"computer {i}", 1, when=f"c{i} = up")
    for a, b in links:
        model.cpt(f"c{a}", {"up": 0.8, "down": 0.2}, when=f"c{a} = up & c{b} = down")
        model.cpt(f"c{b}", {"up": 0.8, "down": 0.2}, when=f"c{b} = up & c{a} = down")

    model.phrases(
        {
            "actions": {"wait": "waiting"} | {f"reboot_c{i}": f"rebooting computer {i}" for i in numbers},
            "values": {f"c{i}": {"up": f"computer {i} is up", "down": f"computer {i} is down"} for i in numbers},
            "units": {"step": ["hour", "hours"], "value": "computer-hours"},
            "events": {"losing every computer": {"when": " & ".join(f"c{i} = down" for i in numbers), "within": 24}},
            "topics": {"uptime": ["computer *"], "the cost of rebooting": ["action cost"]},
        }
    )
    return model.build()
