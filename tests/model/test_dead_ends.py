"""What cannot happen cannot be an error."""

import pickle

import numpy as np
import pytest
from conftest import ENGINES

import factored_mse as fm

every_engine = pytest.mark.parametrize("engine", ENGINES)


def days(horizon, discount=1.0, *, resting=False):
    model = fm.Builder(horizon=horizon, discount=discount)
    model.variable("day", range(3), start=0)
    model.cpt("day", lambda day: min(day + 1, 2))
    for action, pay in {"work": 1, **({"rest": 0.25} if resting else {})}.items():
        model.action(action, cost=-pay)
        model.precondition(action, "day != 2")
    return model.build()


@every_engine
def test_a_dead_end_with_no_decision_left_is_no_error(engine):
    solved = fm.solve(days(2, resting=True), engine=engine)
    for solution in solved, pickle.loads(pickle.dumps(solved)):
        assert solution.value() == 2
        assert solution.value({"day": 1}, steps_left=1) == 1
        assert solution.value({"day": 2}, steps_left=0) == 0
        assert solution.explain().to_dict()["optimal"]
        assert solution.why().to_dict()["scope"]["states"] == 1
        assert solution.why().to_dict()["unless"] == []
        assert [step.action for step in solution.simulate()] == ["work", "work", None]
        assert solution.occupancy().to_numpy().tolist() == [1, 1, 1]
        assert solution.evaluate("rest").loss() == 1.5
        assert "loses up to 1.5" in repr(solution.evaluate("rest"))
        assert solution.sample_states(5) == [{"day": "0"}] * 5
        assert solution.survey().to_dict()["states"] == 1
        np.testing.assert_array_equal(solution.value_diagram().to_numpy(), [2, np.nan, np.nan])
        np.testing.assert_array_equal(solution.q_diagram("rest", steps_left=1).to_numpy(), [0.25, 0.25, np.nan])
        assert solution.mdp.list_states(solution.optimal_states("work")) == [{"day": "0"}]


@every_engine
@pytest.mark.parametrize("question", ["value", "q_values", "why", "explain", "occupancy", "simulate"])
def test_a_question_that_meets_it_is_refused(engine, question):
    with pytest.raises(fm.ModelError, match="no action is allowed where day = 2"):
        getattr(fm.solve(days(2), engine=engine), question)({"day": 1})


@pytest.mark.parametrize(("mdp", "options"), [(days(3), {}), (days(None, 0.9), {}), (days(2), {"all_states": True})])
def test_a_real_dead_end_names_the_preconditions(mdp, options):
    with pytest.raises(
        fm.ModelError, match=r"no action is allowed where day = 2: for work, .*day != 2.* does not hold"
    ):
        fm.solve(mdp, **options)


def test_exports_take_what_no_run_meets(loads):
    with pytest.warns(fm.ModelWarning, match="preconditions were left out"):
        assert fm.solve(loads(days(2).to_spudd())).value() == 2
    transitions, rewards = days(2).to_arrays()
    assert (transitions.sum(axis=2) == 1).all()
    assert fm.solve(fm.from_arrays(transitions, rewards, discount=1, horizon=2, start=0)).value() == 2
    with pytest.raises(fm.ModelError, match="has a precondition"):
        days(3).to_spudd()
    with pytest.raises(fm.ModelError, match="no action is allowed"):
        days(3).to_arrays()


RDDL = """
domain d {{
  pvariables {{
    early : {{ state-fluent, bool, default = false }};
    late : {{ state-fluent, bool, default = false }};
    won : {{ state-fluent, bool, default = false }};
    go : {{ action-fluent, bool, default = false }};
  }};
  cpfs {{ early' = {early}; late' = early; won' = Bernoulli(if (late) then 1.3 else 0.5); }};
  reward = won;
}}
non-fluents n {{ domain = d; }}
instance i {{ domain = d; non-fluents = n; max-nondef-actions = 1; horizon = {horizon}; discount = 1.0; }}
"""


@pytest.mark.parametrize(("early", "horizon", "value"), [("early", 5, 2), ("true", 2, 0.5)])
def test_an_rddl_fault_that_no_run_meets_is_solved_and_exported(loads, early, horizon, value):
    mdp = loads(RDDL.format(early=early, horizon=horizon))
    assert fm.solve(mdp).value() == value
    with pytest.warns(fm.ModelWarning, match="preconditions were left out"):
        assert fm.solve(loads(mdp.to_spudd())).value() == value
    start = list(mdp.list_states(mdp.states_where())).index(mdp.start)
    assert fm.solve(fm.from_arrays(*mdp.to_arrays(), discount=1, horizon=horizon, start=start)).value() == value


def test_an_rddl_fault_within_the_horizon_is_refused(loads):
    with pytest.raises(fm.ModelError, match="Bernoulli"):
        loads(RDDL.format(early="true", horizon=3))
