"""Occupancy frequencies of conditions and of sets of states."""

import pytest


@pytest.mark.parametrize(
    ("condition", "first_action", "expected"),
    [
        ("place = home & boots != wet", None, 8.010989),
        ("place=river", "wade", 0.327273),
        ("~(place = home | place = river)", "wait", 2.790110),
        ('place = bank | place = "bridge" & boots = wet', None, 1),
        ("~ ~boots = wet", "wade", 3.424675),
    ],
)
def test_occupancy(ford, condition, first_action, expected):
    occupancy = ford.occupancy(first_action=first_action)
    assert (
        occupancy.of(condition) == occupancy.of(ford.mdp.states_where(condition)) == pytest.approx(expected, abs=1e-6)
    )
