"""Policies that saved pickles name, so they must stay in this module."""


def walk(state):
    return "walk"


def walk_many(states):
    return ["walk"] * len(states["place"])


def q_of(state, action):
    return float(action == "walk")


def value_of(state):
    return 100.0 * (state["place"] == "home")


class Idle:
    def sample_action(self, state):
        return {}
