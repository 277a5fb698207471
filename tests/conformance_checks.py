"""The solutions and the comparisons with the oracle that the conformance suites share."""

import functools

import numpy as np
from oracle import ROUNDING
from random_problems import problem

CLOSE = 1e-6
"""The default epsilon, for sums that state no error of their own."""


@functools.cache
def solved(name, engine):
    """Tests share these, which is sound because no answer depends on earlier questions."""
    return problem(name).solve(engine)


@functools.cache
def optimal_visits(name, question):
    return problem(name).oracle.visits(*question)


def assert_close(actual, expected, tolerance=CLOSE):
    assert np.shape(actual) == np.shape(expected)
    assert np.abs(np.subtract(actual, expected)).max(initial=0) <= tolerance + ROUNDING


def place(p, question):
    return {"state": p.named(question.state), "steps_left": question.steps_left}


def by_action(p, row, s):
    """A row's entries for the actions that are allowed at a state."""
    return {p.action_names[a]: row[a] for a in np.flatnonzero(p.oracle.allowed[:, s])}


def assert_by_action(actual, expected, tolerance):
    assert list(actual) == list(expected)
    assert_close(list(actual.values()), list(expected.values()), tolerance)


def members(p, scenario):
    return np.any([p.members(alternative) for alternative in scenario["when"]], axis=0)


def assert_diagram(p, diagram, expected, tolerance, defined=True):
    """It is defined throughout the start's reach, and right wherever it is defined."""
    table = diagram.to_numpy().ravel()
    known = table >= 0 if table.dtype.kind == "i" else ~np.isnan(table)
    assert known[p.reach & defined].all()
    assert (p.oracle.live & defined)[known].all()
    assert_close(table[known], expected[known], tolerance)


def numbers_and_rest(data):
    """The floats in some JSON, and all else in it."""
    if isinstance(data, dict | list):
        parts = [numbers_and_rest(item) for item in (data.values() if isinstance(data, dict) else data)]
        keys = list(data) if isinstance(data, dict) else None
        return [x for numbers, _ in parts for x in numbers], (keys, [rest for _, rest in parts])
    return ([data], None) if isinstance(data, float) else ([], data)
