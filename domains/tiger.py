"""A tiger is behind one of two doors, and treasure is behind the other. Listen again, or open one?

From Kaelbling, Littman and Cassandra, "Planning and acting in partially observable stochastic domains" (1998).
"""

import factored_mse as fm

_OTHER = {"left": "right", "right": "left"}
_EITHER = {"left": 0.5, "right": 0.5}


def build(*, accuracy: float = 0.85, discount: float = 0.95) -> fm.MDP:
    """Listening is right with probability `accuracy`. Once a door has been opened, the tiger is placed afresh."""
    model = fm.Builder(discount=discount)
    model.variable("tiger", ["left", "right"], start=_EITHER)
    model.observation("heard", ["left", "right"])

    model.action("listen")
    model.observe("heard", lambda tiger_next: {tiger_next: accuracy, _OTHER[tiger_next]: 1 - accuracy}, action="listen")
    model.cost(1, action="listen", name="listening")

    for side, other in _OTHER.items():
        model.action(opening := f"open-{side}")
        model.cpt("tiger", _EITHER, action=opening)
        model.observe("heard", _EITHER, action=opening)
        model.cost(100, action=opening, when=f"tiger = {side}", name="the tiger")
        model.cost(-10, action=opening, when=f"tiger = {other}", name="the treasure")

    model.phrases(_PHRASES)
    return model.build()


_PHRASES = {
    "units": {"step": ["turn", "turns"], "value": "points"},
    "actions": {"listen": "listening", "open-left": "opening the left door", "open-right": "opening the right door"},
    "values": {"tiger": {"left": "the tiger is on the left", "right": "the tiger is on the right"}},
    "observations": {"heard": {"left": "you hear it on the left", "right": "you hear it on the right"}},
}
