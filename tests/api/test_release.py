"""What release 0.1.0 promised: its names, arguments, flags, exit codes, JSON keys, saved files and pickles.

Later releases may add to any of these, so each test asks only that the old is still there. Wording is free to change.
That release wrote the files in `saved/`, and its answers beside them. Never write them again.
"""

import gzip
import inspect
import json
import os
import pickle
import re
import signal
import subprocess
import sys
from importlib import import_module
from operator import attrgetter

import numpy as np
import pytest
from conftest import FORD, ROOT

import factored_mse as fm

SAVED = ROOT / "tests" / "saved"
ANSWERS = json.loads((SAVED / "answers-format-1.json").read_text())

LIMITS = "max_memory=None, time_limit=None"
AT_A_STATE = "state=None, *, steps_left=None"
OCCUPANCY = "state=None, *, first_action=None, steps_left=None"
SIMULATE = "state=None, *, steps=None, seed=0"
PROOF = "bound='paper', steps_left=None, split='costs', steps=None, phrases=None"
SIGNATURES = {
    "load": f"path, *, instance=None, discount=None, horizon=None, {LIMITS}",
    "load_solution": f"path, *, {LIMITS}",
    "from_arrays": f"transitions, rewards, *, discount, horizon=None, states=None, actions=None, start=None, {LIMITS}",
    "solve": f"mdp, *, start=None, all_states=False, epsilon=1e-6, max_iterations=None, {LIMITS}",
    "Builder": "*, discount=1.0, horizon=None",
    "Builder.variable": "self, name, values, *, start=None",
    "Builder.action": "self, name, *, cost=0.0",
    "Builder.cpt": "self, variable, rule, *, given=None, action=None, when=None",
    "Builder.reward": "self, name, rule, *, given=None, when=None",
    "Builder.cost": "self, rule, *, given=None, action=None, when=None, name=None",
    "Builder.precondition": "self, action, condition, *, given=None",
    "Builder.phrases": "self, phrases",
    "Builder.build": "self",
    "MDP.dependency_graph": "self, action",
    "MDP.states_where": "self, condition=None",
    "MDP.list_states": "self, states",
    "MDP.to_spudd": "self, path=None",
    "MDP.to_arrays": "self, *, sparse=False",
    "Solution.action": f"self, {AT_A_STATE}",
    "Solution.value": f"self, {AT_A_STATE}",
    "Solution.q_values": f"self, {AT_A_STATE}",
    "Solution.explain": f"self, state=None, *, max_terms=None, {PROOF}",
    "Solution.why_not": f"self, action, state=None, *, {PROOF}",
    "Solution.report": f"self, state=None, *, path=None, why_not=None, max_terms=None, {PROOF}",
    "Solution.survey": (
        "self, *, bound='paper', split='costs', steps_left=None, all_states=False, max_states=1000, seed=0"
    ),
    "Solution.rddl_agent": "self",
    "Solution.evaluate": "self, policy",
    "Solution.occupancy": f"self, {OCCUPANCY}",
    "Solution.simulate": f"self, {SIMULATE}",
    "Solution.sample_states": "self, count, *, seed=0",
    "Solution.value_diagram": "self, *, steps_left=None",
    "Solution.q_diagram": "self, action, *, steps_left=None",
    "Solution.policy_diagram": "self, *, steps_left=None",
    "Solution.optimal_states": "self, action, *, steps_left=None, covered_only=False",
    "Solution.save": "self, path",
    "Evaluation.value": f"self, {AT_A_STATE}",
    "Evaluation.loss": f"self, {AT_A_STATE}",
    "Evaluation.value_diagram": "self, *, steps_left=None",
    "Evaluation.occupancy": f"self, {OCCUPANCY}",
    "Evaluation.simulate": f"self, {SIMULATE}",
    "Evaluation.explain": f"self, {AT_A_STATE}, split='costs', phrases=None",
    "Diagram.__call__": "self, state=None",
    "Diagram.restrict": "self, values",
    "Diagram.where": "self, test",
    "Diagram.maximum": "self, other",
    "Diagram.minimum": "self, other",
    "Diagram.to_numpy": "self",
    "Diagram.to_networkx": "self",
    "Diagram.to_dot": "self",
    "Occupancy.of": "self, states",
    "Report.to_dict": "self",
    "Survey.plot": "self, path",
    "Step": "state, action, reward",
}
DOMAINS = {
    "course_advising": "*, areas=3, levels=4, per_term=2, terms=7",
    "ford": "*, discount=0.9",
    "handwashing": "*, levels=3, memory=4",
    "hazard": "*, width=5, height=4, wind=0.2, penalty=50.0",
    "sysadmin": "*, computers=8, shape='ring'",
}
BASES = {
    "Error": [Exception],
    "InputError": [fm.Error, ValueError],
    "ParseError": [fm.InputError],
    "ModelError": [fm.InputError],
    "LimitError": [fm.Error],
    "MemoryLimitError": [fm.LimitError, MemoryError],
    "TimeLimitError": [fm.LimitError, TimeoutError],
    "ModelWarning": [UserWarning],
    "Explanation": [fm.Report],
    "Survey": [fm.Report],
    "Occupancy": [fm.Diagram],
    "Step": [tuple],
}


def assert_accepts_old_calls(function, parameters):
    old = inspect.signature(eval(f"lambda {parameters}: None")).parameters
    new = inspect.signature(function).parameters
    for place, (name, parameter) in enumerate(old.items()):
        assert new[name].kind == parameter.kind, name
        assert parameter.kind == parameter.KEYWORD_ONLY or list(new)[place] == name
        assert parameter.default is parameter.empty or new[name].default == parameter.default, name
    inspect.signature(function).bind(**{name: None for name in old if old[name].default is old[name].empty})


def test_the_names_are_exported():
    assert {name.split(".")[0] for name in [*SIGNATURES, *BASES]} <= set(fm.__all__)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signatures(name):
    assert_accepts_old_calls(attrgetter(name)(fm), SIGNATURES[name])


@pytest.mark.parametrize("name", DOMAINS)
def test_domains(name):
    assert_accepts_old_calls(import_module(f"factored_mse.domains.{name}").build, DOMAINS[name])
    assert isinstance(fm.load(f"example:{name.replace('_', '-')}"), fm.MDP)


def test_base_classes():
    for name, bases in BASES.items():
        assert all(issubclass(getattr(fm, name), base) for base in bases), name
    assert not issubclass(fm.LimitError, fm.InputError)
    assert not issubclass(fm.InputError, fm.LimitError)


def test_results_have_their_types_and_attributes(ford):
    evaluation = ford.evaluate("wait")
    for result, kind, attributes in [
        (ford.mdp, fm.MDP, "variables actions state_count discount horizon start"),
        (ford, fm.Solution, "mdp error_bound converged iterations statistics"),
        (ford.explain(), fm.Explanation, "state action tied value terms sufficient optimal max_loss"),
        (ford.why_not("wade"), fm.Explanation, ""),
        (ford.survey(), fm.Survey, ""),
        (evaluation, fm.Evaluation, "error_bound"),
        (evaluation.explain(), fm.Report, ""),
        (ford.value_diagram(), fm.Diagram, "variables leaves size"),
        (ford.occupancy(), fm.Occupancy, "variables leaves size"),
        (ford.simulate(steps=1)[0], fm.Step, "state action reward"),
    ]:
        assert isinstance(result, kind)
        assert not any(callable(getattr(result, name)) for name in attributes.split())
    assert {"states", "blocks", "nodes", "circuit_terms"} <= set(ford.statistics)


def test_diagrams_have_their_operators(ford):
    def formula(x):
        return abs(-x) + (1 + x) * (2 * x) - (3 - x) / x + 4 / x

    assert formula(ford.value_diagram())() == pytest.approx(formula(ford.value()))
    assert len({ford.value_diagram(), ford.value_diagram()}) == 1


MODEL_FLAGS = "--instance --discount --horizon --max-memory --time-limit"
SOLVER_FLAGS = f"{MODEL_FLAGS} --steps-left --all-states --epsilon --max-iterations --json"
FLAGS = {
    "info": f"{MODEL_FLAGS} --json",
    "solve": f"{SOLVER_FLAGS} --state --save",
    "explain": f"{SOLVER_FLAGS} --state --why-not --policy --bound --split --max-terms --steps --phrases --html",
    "survey": f"{SOLVER_FLAGS} --max-states --seed --plot --bound --split",
    "convert": MODEL_FLAGS,
}


@pytest.mark.parametrize("command", FLAGS)
def test_flags(run, command):
    assert command in run("--help").stdout.split()
    assert set(FLAGS[command].split()) <= set(re.findall(r"--[a-z-]+", run(command, "--help").stdout))


TIED = """(variables (x a b) (y a b)) init [* (x (a (1)) (b (0))) (y (a (1)) (b (0)))]
action first x (xb) y (ya) endaction action second x (xa) y (yb) endaction
reward [+ (x (a (0)) (b (1))) (y (a (0)) (b (1)))] discount 0.5"""


@pytest.fixture
def command(run, tmp_path, monkeypatch):
    """Run a line of arguments, in a folder with the files that the lines below name."""
    monkeypatch.chdir(tmp_path)
    for name, text in {
        "ford": FORD.read_text(),
        "startless": re.sub(r"^init .*?\]", "", FORD.read_text(), flags=re.DOTALL | re.MULTILINE),
        "greenhouse": (SAVED / "greenhouse.rddl").read_text(),
        "tied": TIED,
        "broken": "(variables (x a b)",
        "policy": 'otherwise = "wade"',
        "phrases": '[actions]\nwalk = "walking"',
    }.items():
        (tmp_path / name).write_text(text)
    return lambda line: run(*line.split())


OPTIONS = "--discount 1 --horizon 4 --max-memory 1GB --time-limit 60"
SOLVER_OPTIONS = f"{OPTIONS} --steps-left 3 --all-states --epsilon 1e-3 --max-iterations 9"


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("--version", 0),
        (f"info ford {OPTIONS}", 0),
        ("info greenhouse", 0),
        (f"convert ford out {OPTIONS}", 0),
        (f"solve ford {SOLVER_OPTIONS} --state place=river,boots=wet --save out", 0),
        ("solve ford --max-iterations 2", 0),
        (f"explain ford {SOLVER_OPTIONS} --bound tight --split all --phrases phrases", 0),
        ("explain ford --bound paper --split none", 0),
        (f"survey ford {SOLVER_OPTIONS} --bound tight --split costs --max-states 3 --seed 1", 0),
        ("unheard-of", 2),
        ("solve", 2),
        ("solve ford --unheard-of", 2),
        ("solve missing", 2),
        ("solve broken", 2),
        ("solve ford --state place=moon", 2),
        ("solve ford --discount 2", 2),
        ("explain startless", 2),
        ("explain ford --why-not fly", 2),
        ("solve example:handwashing --max-memory 1MB", 3),
        ("solve example:handwashing --time-limit 0.001", 3),
    ],
)
def test_exit_codes(command, line, code):
    result = command(line)
    assert result.exit_code == code
    assert code == 0 or (result.stderr and not result.stdout)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_an_interrupt_exits_with_130(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with (
        subprocess.Popen(
            [sys.executable, "-m", "factored_mse", "solve", pipe],
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits SIG_IGN
        ) as process,
        pipe.open("w"),  # returns once the command is reading
    ):
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130


def under(prefix, keys):
    return " ".join(f"{prefix}.{key}" for key in keys.split())


def paths(data):
    """Every key, with those above it, as in "components.scenarios.reward". A list stands for its items."""
    if isinstance(data, list):
        return set().union(*map(paths, data))
    if isinstance(data, dict):
        return set(data) | {f"{key}.{path}" for key, value in data.items() for path in paths(value)}
    return set()


ACCURACY = "error_bound converged iterations discount horizon"
SOLVE = f"{ACCURACY} state filled_in among_equals action tied value q steps_left"
VERDICT = f"{SOLVE} runner_up threshold bound bound_kind sufficient optimal max_loss terms components"
TERMS = under("terms", "component scenario template direction text label gain avoided all_equal")
SCENARIOS = under("scenarios", "reward when.state when.actions frequency frequency_error")
COMPONENTS = under("components", f"name mass source {SCENARIOS}")
EXPLAIN = f"{VERDICT} {TERMS} {COMPONENTS} ties state.place q.walk components.scenarios.frequency.walk"
DIFFERENCE = "component scenario difference"
REASON = f"{DIFFERENCE} text"
CONTRAST = under("contrast", f"gap bases {under('reasons', REASON)} {under('advantages', REASON)}")
KEYS = {
    "info ford": "variables.place actions states discount horizon start.place",
    "solve ford": f"{SOLVE} state.place q.walk",
    "solve ford --horizon 0": SOLVE,
    "solve startless": f"{ACCURACY} states min_value max_value action_shares.walk",
    "explain ford": EXPLAIN,
    "explain ford --horizon 3 --bound tight": EXPLAIN,
    "explain ford --horizon 0": VERDICT,
    "explain tied": under("ties", f"action proved {under('differences', DIFFERENCE)}"),
    "explain ford --why-not wade": f"{EXPLAIN} {CONTRAST} contrast.rival contrast.tied",
    "explain ford --max-terms 1": f"{EXPLAIN} {under('shortened', f'bound beats open {TERMS}')}",
    "explain ford --steps 2": f"{EXPLAIN} {under('steps', 'component scenario probability.walk probability.wait')}",
    "explain ford --policy policy": (
        f"{SOLVE} {COMPONENTS} {CONTRAST} policy.wade policy_value loss min_loss max_loss optimal "
        f"{under('components.scenarios.frequency', 'policy optimal')}"
    ),
    "survey ford": (
        f"{ACCURACY} population states surveyed sampled seed bound_kind split steps_left proved insufficient all_tie "
        "one_action some_tie lengths.2 mean_length median_length templates.1 templates.2 templates.3 avoided "
        f"rank_correlation {under('margin_bins', 'min_margin max_margin states mean_length min_length max_length')} "
        f"{under('points', 'state action tied margin sufficient length templates')}"
    ),
}


@pytest.mark.parametrize("line", KEYS)
def test_json_keys(command, line):
    assert set(KEYS[line].split()) - paths(json.loads(command(f"{line} --json").stdout)) == set()


def assert_still_holds(now, then, where=""):
    """All that was recorded is still there, to within the default epsilon."""
    if isinstance(then, dict):
        for key in then:
            assert_still_holds(now[key], then[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for i, pair in enumerate(zip(now, then, strict=True)):
            assert_still_holds(*pair, f"{where}[{i}]")
    else:
        assert now == (pytest.approx(then, abs=1e-6) if isinstance(then, float) else then), where


FILES = ["discounted", "horizon", "preconditions", "rddl", "stopped"]


@pytest.mark.parametrize("name", FILES)
def test_saved_files_give_the_answers_that_they_gave(name):
    """The last questions to "discounted" and "preconditions" are about states that those files do not cover."""
    solution, recorded = fm.load_solution(SAVED / f"{name}-format-1.npz"), ANSWERS[name]
    assert (solution.converged, solution.iterations) == (recorded["converged"], recorded["iterations"])
    assert (solution.statistics["states"], solution.mdp.start) == (recorded["states"], recorded["start"])
    for answer in recorded["answers"]:
        state, steps_left, then = answer["state"], answer["steps_left"], answer["explanation"]
        assert solution.value(state, steps_left=steps_left) == pytest.approx(then["value"], abs=1e-6)
        assert solution.q_values(state, steps_left=steps_left) == pytest.approx(then["q"], abs=1e-6)
        assert_still_holds(solution.explain(state, steps_left=steps_left).to_dict(), then)


@pytest.mark.parametrize("name", FILES)
def test_commands_open_saved_files(run, name):
    path = SAVED / f"{name}-format-1.npz"
    assert json.loads(run("info", path, "--json").stdout)["start"] == ANSWERS[name]["start"]
    assert_still_holds(json.loads(run("explain", path, "--json").stdout), ANSWERS[name]["answers"][0]["explanation"])


def test_the_bound_of_a_file_that_was_stopped_early_still_holds(ford):
    stopped = fm.load_solution(SAVED / "stopped-format-1.npz")
    error = np.abs((stopped.value_diagram() - ford.value_diagram()).to_numpy()).max()
    assert 0.1 < error <= stopped.error_bound + ford.error_bound


def test_a_saved_file_keeps_its_phrases():
    assert "pushing the door" in str(fm.load_solution(SAVED / "preconditions-format-1.npz").explain()).lower()


def test_the_agent_of_a_saved_file_acts_as_it_did():
    agent = fm.load_solution(SAVED / "rddl-format-1.npz").rddl_agent()
    for north, south, lamp, action in [
        (True, False, "off", {"water___south": True}),
        (True, True, "off", {"dial": "warm"}),
        (False, True, "hot", {"water___north": True}),
        (False, False, "warm", {"water___north": True}),
        (True, True, "hot", {"dial": "hot"}),
        (True, True, "warm", {}),
    ]:
        assert agent.sample_action({"moist___north": north, "moist___south": south, "lamp": lamp}) == action


def unpickled(name, kind):
    result = pickle.loads((SAVED / f"{name}-format-1.pickle").read_bytes())
    assert isinstance(result, kind)
    return result


def test_a_pickled_model():
    then = ANSWERS["preconditions"]["answers"][0]["explanation"]
    assert_still_holds(fm.solve(unpickled("mdp", fm.MDP)).explain().to_dict(), then)


def test_a_pickled_solution():
    solution = unpickled("solution", fm.Solution)
    assert_still_holds(solution.why_not("wade").to_dict(), ANSWERS["pickles"]["explanation"])
    assert_still_holds(solution.survey().to_dict(), ANSWERS["pickles"]["survey"])


def test_a_pickled_explanation():
    explanation, then = unpickled("explanation", fm.Explanation), ANSWERS["pickles"]["explanation"]
    assert_still_holds(explanation.to_dict(), then)
    for name in ["state", "action", "tied", "value", "terms", "sufficient", "optimal", "max_loss"]:
        assert_still_holds(getattr(explanation, name), then[name], name)
    assert "wade" in str(explanation)


def test_a_pickled_survey(tmp_path):
    survey = unpickled("survey", fm.Survey)
    assert_still_holds(survey.to_dict(), ANSWERS["pickles"]["survey"])
    survey.plot(tmp_path / "survey.svg")
    assert "<svg" in (tmp_path / "survey.svg").read_text()


def test_a_pickled_evaluation():
    evaluation, then = unpickled("evaluation", fm.Evaluation), ANSWERS["pickles"]
    assert_still_holds(evaluation.value_diagram().to_numpy(), then["policy_values"])
    assert evaluation.loss() == pytest.approx(then["values"][0][0] - then["policy_values"][0][0], abs=1e-6)
    assert evaluation.explain().to_dict()["policy"] == {"walk": 0.5, "wade": 0.5}


def test_pickled_diagrams(ford):
    then, policy = ANSWERS["pickles"], unpickled("policy-diagram", fm.Diagram)
    assert_still_holds(unpickled("diagram", fm.Diagram).to_numpy(), then["values"])
    assert (policy.to_numpy().tolist(), policy({"place": "river"})) == (then["policy"], "wade")
    assert ford.evaluate(policy).loss() == 0


def test_a_pickled_occupancy():
    occupancy = unpickled("occupancy", fm.Occupancy)
    assert_still_holds(occupancy.to_numpy(), ANSWERS["pickles"]["visits"])
    assert occupancy.of("place = river") == pytest.approx(0.327273, abs=1e-6)


@pytest.fixture(scope="module")
def objects():
    pytest.importorskip("gymnasium")
    return pickle.loads(gzip.decompress((SAVED / "objects-format-2.pickle.gz").read_bytes()))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, 80.10989) for name in ("rules", "function", "beside", "batched", "q", "q table", "value table")),
        *[
            ("advice", 80.10989),
            ("values", 14.285714),
            ("giving up", -11),
            ("agent", 4.68559),
            ("own agent", 13.942325),
        ],
    ],
)
def test_pickled_evaluations_of_every_form_of_policy(objects, name, value):
    assert objects[name].value() == pytest.approx(value, abs=1e-5)
    assert pickle.loads(pickle.dumps(objects[name])).why().to_dict()["value"] == pytest.approx(value, abs=1e-5)


def test_other_pickled_objects(objects, ford):
    assert objects["solution"].q_values() == pytest.approx(ford.q_values())
    assert objects["why"].action == "walk" and objects["steps"][0].action == "walk"
    assert ford.evaluate(objects["summary"].rules).loss() == pytest.approx(objects["summary"].loss)
    assert objects["losses"].to_dict()["loss"] == pytest.approx(ford.value())
    for name in "estimate", "estimate of a function":
        assert objects[name].interval[0] < 80.11 and objects[name].why().to_dict()["action"] == "walk"
    assert ford.evaluate(objects["greedy"]).loss() == pytest.approx(ford.evaluate("walk").loss())
    assert objects["gymnasium policy"](14) == 1
    state = {"moist___north": True, "moist___south": True, "lamp": "off"}
    assert objects["rddl agent"].sample_action(state) == {"dial": "warm"}
