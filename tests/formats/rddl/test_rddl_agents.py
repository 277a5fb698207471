"""Agents are asked, and their answers read, as in pyRDDLGym's own environment."""

import itertools
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import ROOT
from pyRDDLGym import RDDLEnv
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.policy import BaseAgent
from rddl_models import PICK, competition, load, text

import factored_mse as fm
from factored_mse._formats.rddl.parsing import parsed

SOURCE = text(
    pvariables=PICK
    + """aim : {action-fluent, grade, default = @mid}; set(item) : {action-fluent, grade, default = @high};
    brake : {action-fluent, bool, default = true}; order : {action-fluent, int, default = 2};
    spare : {action-fluent, real, default = 0.5};
    n : {state-fluent, int, default = 1}; has(item, grade) : {state-fluent, bool, default = false};""",
    items="a, b",
    g="aim",
    x="go",
    cpfs="n' = order; has'(?i, ?g) = set(?i) == ?g;",
    reward="""PAY(g) + 10 * x + 100 * n + 1000 * brake + [sum_{?i : item} W(?i) * pick(?i)]
        + [sum_{?i : item, ?g : grade} W(?i) * W(?i) * PAY(?g) * has(?i, ?g)]""",
    sections="action-preconditions { order >= 0; order <= 3; };",
    most=2,
)


class Agent(BaseAgent):
    def __init__(self, answer, vectorized=False):
        self.answer, self.use_tensor_obs = answer, vectorized

    def reset(self):
        self.seen = []

    def sample_action(self, state):
        self.seen.append(state)
        return self.answer(state) if callable(self.answer) else self.answer


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("agents") / "small.rddl").write_text(SOURCE)
    return path


@pytest.fixture(scope="module")
def solution(path):
    return fm.solve(fm.load(path))


def simulated(path, agent, **options):
    environment = RDDLEnv(RDDLLiftedModel(parsed([path])), None, vectorized=agent.use_tensor_obs, **options)
    return agent.evaluate(environment)["mean"]


def estimated(mdp, agent):
    return fm.estimate(mdp, agent, episodes=2).value


@pytest.mark.parametrize("vectorized", [False, True])
def test_an_agent_sees_what_the_environment_shows(path, solution, vectorized):
    def shown(state):
        return [(key, type(value), value.dtype.kind, value.shape, value.tolist()) for key, value in state.items()]

    ours, theirs = (Agent({"set___b": "low", "order": 3}, vectorized) for _ in range(2))
    assert estimated(solution.mdp, ours) == pytest.approx(simulated(path, theirs))
    assert [state for state, _ in itertools.groupby(map(shown, ours.seen))] == list(map(shown, theirs.seen))


@pytest.mark.parametrize(
    "answer",
    [
        {},
        *({"aim": value} for value in (0, 1, 2, np.int32(2), "low", "mid", np.str_("high"), np.array(0))),
        *({"set___a": value} for value in (0, 1, 2, True, "high", "low")),
        *({"go": value} for value in (1, 2, 0.3, 0, None, "false", np.True_)),
        *({"order": value} for value in (0, 2, np.int32(3), True, False)),
        {"brake": 0},
        {"spare": 2},
        {"go": 0, "aim": "mid", "brake": True, "order": 2, "set___a": 2, "pick___a": 0, "pick___b": 1, "spare": 0.5},
        {"pick": [0, 1], "set": np.array(["high", "low"])},
        {"set": np.array([0, 1]), "set___a": "high"},
    ],
    ids=repr,
)
def test_an_action_means_what_it_does_to_the_simulator(path, solution, answer):
    expected = pytest.approx(simulated(path, Agent(answer)))
    assert estimated(solution.mdp, Agent(answer)) == expected
    assert solution.evaluate(Agent(answer)).value() == expected


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        ({"aim": "hihg"}, "aim has no value 'hihg'; did you mean 'high'"),
        ({"aim": "@high"}, "did you mean 'high'"),
        ({"set___a": ""}, r"set___a has no value ''"),
        ({"aim": 3}, "the indices are 0 to 2"),
        ({"aim": -1}, "the indices are 0 to 2"),
        ({"aim": 2.0}, "aim has no value 2.0"),
        ({"order": 1.0}, "order is of type int, so it cannot be 1.0"),
        ({"order": "1"}, "order is of type int"),
        ({"og": False}, "there is no action fluent 'og'"),
        ({"pick___z": 0}, "there is no action fluent 'pick___z'"),
        ({"pick": True}, r"pick takes an array of shape \(2,\)"),
        ({"go": [True]}, "go takes one value"),
        ({"go": 1, "brake": 0, "order": 0}, "max-nondef-actions"),
        ("go", "must return a dict"),
    ],
    ids=repr,
)
def test_what_the_simulator_refuses_is_refused(path, solution, answer, complaint):
    with pytest.raises(Exception) as theirs:
        simulated(path, Agent(answer))
    assert type(theirs.value).__name__.startswith(("RDDL", "AttributeError"))
    with pytest.raises(fm.InputError, match=f"at x = false.*{complaint}"):
        estimated(solution.mdp, Agent(answer))


def test_a_tilde_negates():
    def mend(state):
        return next(({key.replace("running", "reboot"): True} for key in state if ~state[key]), {})

    mdp = load(*competition("SysAdmin"))
    assert fm.solve(mdp).evaluate(Agent(mend)).value() == pytest.approx(338, abs=1)


def test_saved_and_pickled_models_know_the_defaults(solution, tmp_path):
    agent = Agent({"aim": 2, "order": 2, "set": [2, 0], "spare": 1.5})
    solution.save(tmp_path / "saved")
    for mdp in (fm.load_solution(tmp_path / "saved").mdp, pickle.loads(pickle.dumps(solution.mdp))):
        assert estimated(mdp, agent) == estimated(solution.mdp, agent)


def test_a_model_that_lacks_the_defaults_does_not_guess_them(solution):
    model = solution.mdp._model
    mdp = fm.MDP(replace(model, names=replace(model.names, action_fluents=())))
    agent = Agent({"aim": "high", "brake": True, "go": 1})
    assert estimated(mdp, agent) == estimated(solution.mdp, agent)
    with pytest.raises(fm.InputError, match="does not record the fluent's default"):
        estimated(mdp, Agent({"aim": "hihg"}))


@pytest.mark.parametrize("as_strings", [True, False])
def test_our_agent_takes_what_the_environment_passes(path, solution, as_strings):
    earned = simulated(path, solution.rddl_agent(), backend_kwargs={"objects_as_strings": as_strings})
    assert earned == pytest.approx(solution.value())


def test_an_agent_that_draws_at_random_is_refused():
    pytest.importorskip("pyRDDLGym")
    mdp = fm.load(ROOT / "tests" / "saved" / "greenhouse.rddl")
    answers = itertools.cycle([{}, {mdp.actions[1].replace("(", "___").removesuffix(")"): True}])
    with pytest.raises(fm.InputError, match="draws at random"):
        fm.estimate(mdp, SimpleNamespace(sample_action=lambda _: next(answers)))
