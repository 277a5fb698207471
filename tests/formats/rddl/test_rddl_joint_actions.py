"""RDDL's joint actions: how they are spelt, and which of them count."""

import pytest
from rddl_models import COMPETITIONS, PICK, path, small  # noqa: F401

import factored_mse as fm

# ruff: noqa: F811

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


def test_a_joint_action_may_be_spelt_in_any_order(small, path, run):
    solution = fm.solve(small(pvariables=PICK, most=3, reward="go + sum_{?i : item} W(?i) * pick(?i)"))
    for spelling in ("pick(b) + go + pick(a)", "pick(a)+pick(b)+go"):
        assert solution.evaluate(spelling).value() == pytest.approx(2.6)
        assert str(solution.why_not(spelling)) == str(solution.why_not("go + pick(a) + pick(b)"))
        assert "go + pick(a) + pick(b)" in run("why", path, "--why-not", spelling).stdout
    with pytest.raises(fm.InputError, match="there is no action 'go \\+ go'"):
        solution.why_not("go + go")


RING = """domain ring {{
  types {{ place : object; }};
  pvariables {{
    NEXT(place, place) : {{non-fluent, bool, default = false}};
    HOME(place) : {{non-fluent, bool, default = false}};
    at(place) : {{state-fluent, bool, default = false}};
    moves : {{interm-fluent, bool}};
    go(place) : {{action-fluent, bool, default = false}};
  }};
  cpfs {{
    moves = [exists_{{?x : place}} go(?x)] ^ Bernoulli({chance});
    at'(?x) = if (moves) then go(?x) else at(?x);
  }};
  reward = sum_{{?x : place}} HOME(?x) * at(?x);
  action-preconditions {{ {precondition}; }};
}}
instance i {{
  domain = ring; objects {{ place : {{{places}}}; }}; non-fluents {{ HOME(p3); {links} }}; init-state {{ at(p0); }};
  horizon = 5; discount = 1.0;
}}"""
ONLY_NEXT = "forall_{?x : place} [go(?x) => exists_{?y : place} [at(?y) ^ NEXT(?y, ?x)]]"
NONE_BUT_NEXT = "~[exists_{?x : place, ?y : place} [go(?x) ^ NEXT(?y, ?x) ^ ~at(?y)]]"


@pytest.mark.parametrize(
    ("size", "chance", "precondition", "expected"),
    [(14, 1, ONLY_NEXT, 2), (14, 0.5, ONLY_NEXT, 1 / 8 + 5 / 16), (40, 1, NONE_BUT_NEXT, 2)],
)
def test_joint_actions_that_no_reachable_state_allows_do_not_count(path, size, chance, precondition, expected):
    places = [f"p{i}" for i in range(size)]
    links = " ".join(f"NEXT({places[i - 1]}, {place});" for i, place in enumerate(places))
    path.write_text(RING.format(places=", ".join(places), links=links, chance=chance, precondition=precondition))
    mdp = fm.load(path)
    assert mdp.actions == ("noop", *(f"go({place})" for place in places))
    solution = fm.solve(mdp)
    assert (solution.value(), list(solution.q_values())) == (pytest.approx(expected), ["noop", "go(p1)"])
    assert "go(p1)" in str(solution.why())
    assert solution.value({"at(p0)": False, "at(p3)": True}) == pytest.approx(5)
    with pytest.raises(fm.ModelError, match="no action is allowed"):  # go(p1) + go(p6) would be, and is not listed
        solution.value({"at(p5)": True})


@pytest.mark.slow
def test_the_search_for_reachable_states_gives_up_where_it_is_vast():
    folder = COMPETITIONS.parent / "rddlsim" / "Pizza"
    with pytest.raises(fm.LimitError, match="736,957 joint actions"):
        fm.load(folder / "domain.rddl", instance=folder / "instance0.rddl")
