"""Get home across a river: walk round by the bridge, or wade and risk being swept away.

Our own model, and the same one as ford.spudd.
"""

import factored_mse as fm


def build(*, discount: float = 0.9) -> fm.MDP:
    model = fm.Builder(discount=discount)
    model.variable("place", ["bank", "bridge", "home", "river"], start="bank")
    model.variable("boots", ["dry", "wet"], start="dry")
    model.action("walk")
    model.action("wade", cost=0.5)
    model.action("wait")

    model.cpt("place", "bridge", action="walk", when="place = bank")
    model.cpt("place", {"bridge": 0.1, "home": 0.9}, action="walk", when="place = bridge")
    model.cpt("place", {"home": 0.8, "river": 0.2}, action="wade", when="place = bank")
    model.cpt("place", {"bank": 0.5, "river": 0.5}, action="wade", when="place = river")
    model.cpt("boots", {"dry": "dry", "wet": {"dry": 0.2, "wet": 0.8}}, given="boots")
    model.cpt("boots", "wet", action="wade")

    model.reward("journey", {"bank": 0, "bridge": 0, "home": 10, "river": -30}, given="place")
    model.reward("comfort", lambda boots: -1 if boots == "wet" else 0)
    model.phrases(_PHRASES)
    return model.build()


_PHRASES = {
    "units": {"step": ["hour", "hours"], "value": "points"},
    "actions": {"walk": "walking", "wade": "wading", "wait": "waiting"},
    "values": {
        "place": {
            "bank": "you are on the bank",
            "bridge": "you are on the bridge",
            "home": "you are home",
            "river": "you are in the river",
            "not home": "you are not home",
            "not river": "you are not in the river",
        },
        "boots": {"dry": "your boots are dry", "wet": "your boots are wet"},
    },
    "events": {"falling in the river": "place = river"},
    "scenarios": {"place = bank | place = bridge": "you are on your way"},
    "topics": {"getting home": ["journey"], "dry boots": ["comfort"], "effort": ["action cost"]},
}
