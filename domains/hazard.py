"""A windy gridworld in which the best first move is best for what it avoids.

    y = 3   . . . . .
        2   . . . . .       S  start
        1   S . . . .       P  pit
        0   . P . . G       G  goal
        x = 0 1 2 3 4

Going east reaches the goal soonest, but the wind may blow you south into the pit. You can climb out again.
Our own model, after the published descriptions of windy and cliff-walking gridworlds.
"""

import factored_mse as fm

_MOVES = {"north": (0, 1), "east": (1, 0), "south": (0, -1), "west": (-1, 0)}


def build(*, width: int = 5, height: int = 4, wind: float = 0.2, penalty: float = 50.0) -> fm.MDP:
    """`wind` is the chance of being blown one cell south after a move. Each step in the pit costs `penalty`."""
    if width < 3 or height < 3:
        raise fm.InputError(f"the grid must be at least 3 by 3, not {width} by {height}")
    model = fm.Builder(discount=0.95)
    model.variable("x", range(width), start=0)
    model.variable("y", range(height), start=1)
    pit, goal = "x = 1 & y = 0", f"x = {width - 1} & y = 0"

    def blown(y: int) -> int | dict[int, float]:
        y = min(y, height - 1)
        return {y: 1 - wind, y - 1: wind} if y > 0 else 0

    for move, (dx, dy) in _MOVES.items():
        model.action(move)
        model.cpt("x", lambda x, dx=dx: min(max(x + dx, 0), width - 1), action=move, when=f"~({goal})")
        model.cpt("y", lambda y, dy=dy: blown(y + dy), action=move, when=f"~({goal})")

    model.reward("goal", 5, when=goal)
    model.reward("pit", -penalty, when=pit)
    model.phrases(
        {
            "actions": {move: f"going {move}" for move in _MOVES},
            "units": {"step": ["move", "moves"], "value": "points"},
            "events": {"falling into the pit": pit},
            "values": {
                "x": {x: f"you are in column {x}" for x in range(width)}
                | {f"not {x}": f"you are not in column {x}" for x in range(width)},
                "y": {y: f"you are in row {y}" for y in range(height)}
                | {f"not {y}": f"you are not in row {y}" for y in range(height)},
            },
            "scenarios": {
                goal: "you are at the goal",
                f"~({goal})": "you are short of the goal",
                pit: "you are in the pit",
                f"~({pit})": "you are clear of the pit",
            },
            "topics": {"reaching the goal": ["goal"], "avoiding the pit": ["pit"]},
        }
    )
    return model.build()
