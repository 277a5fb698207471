"""Drive to town by the long road, which arrives for sure, or by a shortcut that can strand you.

Our own model. Halfway along the long road, a toll bridge saves some driving.
"""

from itertools import pairwise

import factored_mse as fm


def build(*, risk: float = 0.1, toll: float = 4.0) -> fm.MDP:
    road = ["home", *(f"mile{mile}" for mile in range(1, 11)), "town"]
    model = fm.Builder()
    model.variable("place", [*road, "ditch"], start="home")
    model.action("drive")
    model.action("shortcut")
    model.action("bridge")

    model.cpt("place", dict(pairwise(road)), given="place", action="drive", when=_ON_THE_ROAD)
    model.cpt("place", {"town": 1 - risk, "ditch": risk}, action="shortcut")
    model.cpt("place", "mile9", action="bridge")
    model.precondition("drive", _ON_THE_ROAD)
    model.precondition("shortcut", "place = home")
    model.precondition("bridge", "place = mile5")
    model.goal("place = town")

    model.reward("time", -1)
    model.cost(toll, action="bridge", when="place = mile5", name="toll")
    model.phrases(_PHRASES)
    return model.build()


_ON_THE_ROAD = "place != town & place != ditch"
_PHRASES = {
    "units": {"step": ["minute", "minutes"], "value": "euros"},
    "events": {"being stranded": "place = ditch"},
    "actions": {"drive": "taking the long road", "shortcut": "taking the shortcut", "bridge": "taking the toll bridge"},
    "values": {
        "place": {
            "home": "you are at home",
            **{f"mile{mile}": f"you are at mile {mile}" for mile in range(1, 11)},
            "town": "you are in town",
            "ditch": "you are stranded in a ditch",
            "not home": "you have left home",
            "not ditch": "you are not stranded",
            "not town": "you are not yet in town",
        }
    },
    "topics": {"time on the road": ["time"], "the toll": ["toll"]},
}
