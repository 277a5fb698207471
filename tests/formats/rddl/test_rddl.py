"""RDDL: small models with values worked out by hand, the competitions' problems, and pyRDDLGym's simulator."""

import copy
import itertools
import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from pyRDDLGym.core.policy import BaseAgent
from rddl_models import PICK, competition, load, path, simulator, small, text, value  # noqa: F401

import factored_mse as fm
from factored_mse._formats.rddl import is_rddl

# ruff: noqa: F811

START_VALUES = {
    "SysAdmin": 342.680464,
    "GameOfLife": 209.434904,
    "Navigation": -9.566935,
    "Elevators": -44.054137,
    "SkillTeaching": 66.264688,
    "CrossingTraffic": -4.428571,
}

COIN = "coin : {interm-fluent, bool};"


def assert_agrees_with_simulator(solution, environment, episodes):
    returns = solution.rddl_agent().evaluate(environment, episodes=episodes, seed=0)
    assert returns["mean"] == pytest.approx(solution.value(), abs=4 * returns["std"] / math.sqrt(episodes))


@pytest.mark.parametrize("name", START_VALUES)
def test_competition_problems_have_the_values_of_their_spudd_translations(name):
    assert value(load(*competition(name))) == pytest.approx(START_VALUES[name], abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "episodes"), [("SysAdmin", 40), ("CrossingTraffic", 40), ("Elevators", 15)])
def test_the_agent_earns_the_value_in_the_simulator(name, episodes):
    assert_agrees_with_simulator(fm.solve(load(*competition(name))), simulator(*competition(name)), episodes)


def test_sysadmin_keeps_its_names_and_its_terms():
    mdp = load(*competition("SysAdmin"))
    computers = [f"c{i}" for i in range(1, 11)]
    assert mdp.variables == {f"running({c})": ("true", "false") for c in computers}
    assert mdp.actions == ("noop", *(f"reboot({c})" for c in computers))
    components = fm.solve(mdp).explain({"running(c4)": False}).to_dict()["components"]
    leaves = {part["name"]: [scenario["reward"] for scenario in part["scenarios"]] for part in components}
    assert leaves == {f"running({c})": [0, 1] for c in computers} | {"action cost": [-0.75, 0]}


def test_the_old_constraint_of_elevators_gives_each_elevator_one_action():
    domain, instance = competition("Elevators")
    actions = load(domain, instance.with_name("instance2.rddl")).actions
    assert len(actions) == 5 * 5
    assert all(action.count("(e0)") <= 1 and action.count("(e1)") <= 1 for action in actions)


@pytest.mark.parametrize(
    ("cpf", "probability"),
    [
        ("Bernoulli(0.3) ^ y", 0.3),
        ("Bernoulli(0.3) & x", 0),
        ("Bernoulli(0.3) ^ Bernoulli(0.3)", 0.09),
        ("Bernoulli(0.3) | ~Bernoulli(0.4)", 1 - 0.7 * 0.4),
        ("Bernoulli(0.3) => x", 0.7),
        ("false => x", 1),
        ("Bernoulli(0.3) <=> Bernoulli(0.4)", 0.12 + 0.42),
        ("if (Bernoulli(0.3)) then Bernoulli(0.5) else KronDelta(y)", 0.85),
        ("Bernoulli(0.2 + 0.5 * Bernoulli(0.4))", 0.4),
        ("[sum_{?i : item} Bernoulli(W(?i))] >= 2", 0.02 + 0.05 + 0.1 - 2 * 0.01),
        ("exists_{?i : item} Bernoulli(W(?i))", 1 - 0.9 * 0.8 * 0.5),
        ("forall_{?i : item, ?j : item} [?i == ?j | Bernoulli(0.5)]", 0.5**6),
        ("Discrete(grade, @high : 0.5, @low : 0.2, @mid : 0.3) ~= g", 0.7),
        ("UnnormDiscrete(grade, @low : 1, @mid : Bernoulli(0.5), @high : 2) == @low", (1 / 3 + 1 / 4) / 2),
        ("[UnnormDiscrete_{?g : grade} PAY(?g)] == @high", 0.7),
        ("switch (g) { case @low : false, case @mid : Bernoulli(0.6), default : true }", 0.6),
        ("switch (g) { case @low : x, default : Bernoulli(0.8) }", 0.8),
        ("y' ^ Bernoulli(0.5)", 0.125),
    ],
)
def test_random_expressions_are_exact(small, cpf, probability):
    assert value(small(x=cpf, y="Bernoulli(0.25)", reward="x'", horizon=1)) == pytest.approx(probability)
    assert value(small(x=cpf, y="Bernoulli(0.25)", reward="x")) == pytest.approx(probability)


@pytest.mark.parametrize(
    ("reward", "expected"),
    [
        ("1 - (2 - y) - -x", 0),
        ("2 * (y + 3) / 4 + (y - 3) * 5", -8),
        ("avg_{?i : item} W(?i)", 0.8 / 3),
        ("abs[avg_{?i : item} -W(?i)]", 0.8 / 3),
        ("prod_{?i : item} W(?i)", 0.01),
        ("[max_{?i : item} W(?i)] - [min_{?i : item} W(?i)]", 0.4),
        ("PAY(g) + PAY(@high)", 10),
        ("PAY(argmax_{?g : grade} [PAY(?g) * y]) + PAY(argmin_{?g : grade} [x * PAY(?g)])", 7),
        ("pow[2, PAY(g)] + mod[-7, 3] + div[7, 2] + sgn[-y] + floor[1.5] + log[8, 2] + max[x, 0.5]", 16.5),
        ("exp[Bernoulli(0.5)]", (1 + math.e) / 2),
        ("pow[Bernoulli(0.5) + Bernoulli(0.5), 2]", 1.5),
        ("1 / (1 + Bernoulli(0.5))", 0.75),
        ("(y > x) + 2 * (y < x) + 4 * (y <= 1) + 8 * (x >= 1)", 5),
    ],
)
def test_a_reward_is_its_expectation(small, reward, expected):
    assert value(small(reward=reward, horizon=1)) == pytest.approx(expected)


def test_a_random_intermediate_fluent_is_drawn_once(small):
    parts = {
        "pvariables": COIN + "echo : {interm-fluent, bool};",
        "cpfs": "coin = Bernoulli(0.3); echo = if (coin) then Bernoulli(0.9) else Bernoulli(0.2);",
        "x": "coin",
        "y": "echo ^ Bernoulli(0.5)",
        "g": "if (echo ^ coin) then @high else if (y') then @mid else @low",
    }
    expected = np.zeros((2, 2, 3))
    for coin, echo, half in itertools.product([True, False], repeat=3):
        chance, y = 0.9 if coin else 0.2, echo and half
        expected[1 - coin, 1 - y, 2 if echo and coin else int(y)] += (
            (0.3 if coin else 0.7) * (chance if echo else 1 - chance) / 2
        )
    mdp = small(**parts, reward="coin * x' * echo", horizon=1)
    assert list(mdp.variables) == ["x", "y", "g"]
    assert np.allclose(mdp.to_arrays()[0], expected.ravel())
    assert value(mdp) == pytest.approx(0.27)


def test_the_reward_is_split_through_numeric_intermediate_fluents(small):
    mdp = small(pvariables="sum : {interm-fluent, real};", cpfs="sum = x + y - go;", reward="2 * sum")
    components = fm.solve(mdp).explain().to_dict()["components"]
    assert [part["name"] for part in components] == ["x", "y", "action cost"]


def test_horizons_and_discounts(small, path):
    assert [value(small(reward="y", horizon=horizon)) for horizon in (0, 1, 5)] == [0, 1, 5]
    assert value(small(reward="y", horizon="pos-inf", discount=0.5)) == pytest.approx(2, abs=1e-6)
    assert value(fm.load(path, discount=0.1, horizon=2)) == pytest.approx(1.1)
    with pytest.raises(fm.ModelError, match="needs a horizon"):
        small(horizon="pos-inf")


@pytest.mark.parametrize("section", ["termination { x; };", "state-invariants { ~x; };"])
def test_an_episode_ends_as_in_the_simulator(small, path, section):
    solution = fm.solve(small(x="Bernoulli(0.5)", reward="1 + 10 * x", sections=section, horizon=3))
    assert solution.value() == pytest.approx(1.75)
    assert_agrees_with_simulator(solution, simulator(path), episodes=200)


def test_joint_actions(small):
    assert small(
        pvariables=PICK,
        most=2,
        sections="action-preconditions { forall_{?i : item} [pick(?i) => W(?i) < 0.5 ^ W(?i) > 0.15 * go]; };",
    ).actions == (
        *("noop", "go", "pick(a)", "pick(b)"),
        *("go + pick(b)", "pick(a) + pick(b)"),
    )
    many = {"pvariables": PICK, "items": "a, b, " + ", ".join(f"i{i}" for i in range(60)), "most": "pos-inf"}
    many["reward"] = "go + sum_{?i : item} pick(?i)"
    with pytest.raises(fm.LimitError, match=r"63 action fluents.*limit of 10,000"):
        small(**many)
    one_item = "state-action-constraints { [sum_{?i : item} pick(?i)] <= y; };"
    assert len(small(**many, sections=one_item).actions) == 2 * 63


@pytest.mark.parametrize("section", ["action-preconditions", "state-action-constraints"])
def test_a_forbidden_action_is_left_out(small, section):
    solution = fm.solve(small(x="true", reward="5 * go", sections=section + " { go => x; };"))
    assert solution.q_values() == {"noop": 5}
    assert solution.q_values({"x": True}) == {"noop": 5, "go": 10}


def test_an_old_constraint_on_the_state_alone_forbids_nothing(small):
    assert value(small(x="true", reward="1", sections="state-action-constraints { ~x; };")) == 2


@pytest.mark.parametrize(
    "parts",
    [
        {"reward": "if (x > 0) then 1 / x else 1"},
        {"reward": "x => 1 / x > 0"},
        {"reward": "1 + x * ln[x]"},
        {"reward": "if (Bernoulli(0.5 * x)) then 1 / x else 1"},
        {
            "reward": "if (x) then share else 1",
            "pvariables": "share : {interm-fluent, real};",
            "cpfs": "share = 1 / x;",
        },
        {"reward": "1 / (1 + x - go)", "sections": "action-preconditions { go => x; };"},
        {"reward": "1 / y'", "y": "Bernoulli(1 - 0.5 * x)", "sections": "termination { x; };"},
    ],
)
def test_a_branch_that_is_not_taken_may_have_no_value(small, parts):
    assert fm.solve(small(**{"x": "true", "horizon": 1} | parts), all_states=True).value() == 1


def test_an_unreachable_state_may_have_no_value_but_is_given_none(small):
    solution = fm.solve(small(reward="1 / y"))
    assert solution.value() == 2
    with pytest.raises(fm.ModelError, match="no action is allowed"):
        solution.value({"y": False})


@pytest.mark.parametrize(
    ("parts", "complaint"),
    [
        ({"x": "Bernoulli(0.5 + go)"}, "x': the probability of a Bernoulli is above 1 under go"),
        ({"x": "true", "y": "Bernoulli(0.5 - x)"}, "y': the probability of a Bernoulli is below 0 where x = true"),
        ({"x": "Bernoulli(2 * Bernoulli(0.1))"}, "x': the probability of a Bernoulli is above 1"),
        ({"y": "~go", "reward": "1 / y"}, "the reward: division by zero where y = false"),
        ({"reward": "sqrt[-y]"}, "sqrt[...] has no finite value where y = true"),
        ({"sections": "action-preconditions { 1 / x > 0; };"}, "action precondition 1: division by zero"),
        ({"g": "Discrete(grade, @low : 0.5, @mid : 0.4, @high : 0)"}, "g': the probabilities of a Discrete do not sum"),
        ({"g": "Discrete(grade, @low : 1.5, @mid : -0.5, @high : 0)"}, "g': a probability of a Discrete is negative"),
        ({"x": "Normal(0, 1) > 0"}, "x': the Normal distribution is not supported"),
        ({"x": "y + 1"}, "x': its value must be true or false, but it can be 2"),
        ({"x": "y ^ 0.5"}, "x': an operand of ^ must be true or false"),
        ({"x": "W(@a, @b) > 0"}, "<W>"),
        ({"reward": "W(@low)"}, "<W> expects"),
        ({"reward": "sum_{?g : grade} W(?g)"}, "<W> expects"),
        ({"reward": "W(g)"}, "<W> expects"),
        ({"reward": "PAY(x)"}, "<PAY> expects"),
        ({"x": "y'", "y": "x'"}, "Cyclic"),
        ({"g": "switch (g) { case @low : @mid }"}, "CPF g': Object <mid>"),
        ({"reward": "sqr[2]"}, "did you mean 'sqrt'"),
        ({"reward": "sum_{?i : itme} 1"}, "did you mean 'item'"),
        ({"reward": "9" * 400}, "small.rddl"),
        ({"start": "init-state { x = 2; };"}, "x is of type bool, so it cannot be 2"),
        ({"start": "init-state { W(a); };"}, "<W> referenced in init-state block is not a valid state-fluent"),
        ({"start": "non-fluents { W(c); };"}, "W(c) is of type real, so it cannot be true"),
        ({"start": "non-fluents { PAY(@low) = 0.5; };"}, "PAY(@low) is of type int, so it cannot be 0.5"),
        ({"start": "non-fluents { W(a) = 0.3; };"}, "<W(a)>"),
        (
            {"pvariables": "h : {state-fluent, real, default = 0};", "cpfs": "h' = h;", "reward": "h"},
            "h is a real-valued state-fluent",
        ),
        ({"pvariables": "n : {action-fluent, int, default = 0};", "reward": "n"}, "n is an int-valued action-fluent"),
        (
            {"pvariables": "n : {interm-fluent, real};", "cpfs": "n = 2 * Bernoulli(0.5);", "x": "n > 1"},
            "n: a random intermediate fluent must be Boolean or enumerated",
        ),
        ({"sections": "action-preconditions { go; ~go; };"}, "allow no action"),
        ({"sections": "action-preconditions { Bernoulli(0.5); };"}, "action precondition 1: it must not be random"),
        ({"sections": "state-action-constraints { PAY(@low) > 1; };"}, "state-action constraint 1 does not hold"),
        ({"sections": "action-preconditions { y; }; state-action-constraints { PAY; };"}, "state-action constraint 1:"),
    ],
)
def test_a_bad_model_is_refused_in_one_line_that_names_the_cause(small, parts, complaint):
    with pytest.raises(fm.ModelError) as error:
        small(**parts)
    assert complaint in str(error.value)
    assert "small.rddl" in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (text(x="y +"), "small.rddl:14:13: did not expect ';'"),
        (text(x="y # x"), "small.rddl:14:12: unexpected character '#'"),
        (text(x="goo"), "small.rddl:14:10: 'goo' is not declared; did you mean 'go'?"),
        (text(x="g == @lwo"), "small.rddl:14:15: '@lwo' is not declared; did you mean '@low'?"),
        (text(cpfs="yy' = y;"), "small.rddl:17:5: 'yy' is not declared; did you mean 'y'?"),
        (text(start="init-state { xx; };"), "'xx' is not declared; did you mean 'x'?"),
        (text(start="non-fluents { W(cc) = 1; };"), "'cc' is not declared; did you mean 'c'?"),
        (text(x="Bernouli(0.5)"), "did you mean 'Bernoulli' for 'Bernouli'?"),
        (text().replace("= few", "= many"), "needs the non-fluents block 'many', not 'few'"),
        (text(discount="high"), "expected a number with a decimal point, found 'high'"),
        (text(sections="reward = 1;"), "small.rddl:20:3: a second reward section"),
        (text() + "instance two { }", "a second instance block"),
        (text()[:300], "the end of the file"),
        (text().replace("reward = 0;", ""), "no reward section"),
        (text().partition("non-fluents few")[0], "no instance block: give the instance's file too, with --instance"),
        ("instance" + text().partition("instance")[2], "no domain block"),
    ],
)
def test_bad_text_is_given_its_place(path, source, complaint):
    path.write_text(source)
    with pytest.raises(fm.ParseError) as error:
        fm.load(path)
    assert complaint in str(error.value)


@pytest.mark.parametrize(
    "reward",
    ["(" * 10**6, "(" * 4000 + "1" + ")" * 4000, "~" * 10**4 + "x", "sum_{?a : item} " * 20 + "1"],
    ids=["unclosed", "brackets", "operators", "parameters"],
)
def test_vast_expressions_are_refused(small, reward):
    with pytest.raises(fm.LimitError):
        small(reward=reward)


def test_an_expression_may_be_as_deep_as_the_limit(small):
    assert value(small(reward="if (x) then 0 else " * 149 + "1")) == 2


@pytest.mark.slow
def test_thousands_of_action_fluents_may_be_taken_one_at_a_time(small):
    parts = {"items": ", ".join(["a", "b", *(f"o{i}" for i in range(44))]), "horizon": 1}
    parts["pvariables"] = "move(item, item) : {action-fluent, bool, default = false};"
    parts["reward"] = "sum_{?i : item} W(?i) * [sum_{?j : item} move(?i, ?j) * (1 - W(?j))]"
    solution = fm.solve(small(**parts))
    assert (len(solution.mdp.actions), solution.action()) == (46 * 46 + 2, "move(o0,a)")
    assert solution.value() == pytest.approx(0.5 * 0.9)
    with pytest.raises(fm.LimitError, match="ground action-fluents is 2,116"):
        small(most=2, **parts)


def test_grounding_is_within_the_limits(path):
    items = ", ".join(["a", "b", *(f"o{i}" for i in range(150))])
    link = "LINK(item, item, item) : {non-fluent, bool, default = false};"
    path.write_text(text(items=items, pvariables=link, reward="sum_{?i : item} LINK(?i, ?i, ?i)"))
    for limit in ({"max_memory": "300MB"}, {"time_limit": 0.5}):
        with pytest.raises(fm.LimitError, match=r"reached while .*; raise the limit$"):
            fm.load(path, **limit)


def test_a_non_fluent_of_several_parameters_keeps_each_value(small):
    parts = {"pvariables": "C(item, grade) : {non-fluent, real, default = 0};", "horizon": 1}
    parts["start"] = "non-fluents { C(a, @high) = 10; C(b, @mid) = 100; C(c, @low) = 1000; };"
    solution = fm.solve(small(reward="sum_{?i : item} W(?i) * C(?i, g)", **parts))
    assert [solution.value({"g": g}) for g in ("@low", "@mid", "@high")] == pytest.approx([500, 20, 1])


def test_an_instance_of_another_domain_is_warned_of(path):
    path.write_text(text().replace("domain = small", "domain = large"))
    with pytest.warns(fm.ModelWarning, match="for the domain 'large', not 'small'"):
        fm.load(path)


def test_names_may_have_accents(path):
    path.write_text(text(reward="go + 2 * (g == @mid)").replace("go", "allé").replace("@mid", "@me\u0301dian"))
    solution = fm.solve(fm.load(path))
    assert (solution.action(), solution.value(), solution.mdp.start["g"]) == ("allé", 6, "@me\u0301dian")


def test_only_a_domain_takes_an_instance(path, tmp_path):
    path.write_text(text())
    fm.solve(fm.load(path)).save(tmp_path / "saved")
    (tmp_path / "empty").touch()
    for other, complaint in [
        ("saved", "only an RDDL or PPDDL domain takes an instance"),
        ("empty", "the file is empty"),
    ]:
        with pytest.raises(fm.InputError, match=complaint):
            load(tmp_path / other, path)


def test_files_as_people_save_them(tmp_path):
    domain, _, instance = text(reward="y + 0.1").partition("non-fluents few")
    paths = tmp_path / "a domain.txt", tmp_path / "instancé"
    for path, source in zip(paths, [domain, "non-fluents few" + instance], strict=True):  # noqa: F402
        path.write_bytes(b"\xef\xbb\xbf// caf\xe9\r\n" + source.replace("\n", "\r\n").encode() + b"// the end")
    assert value(load(*paths)) == pytest.approx(2.2)
    paths[1].write_text("\n\ninstance one { horizon = ; }")
    with pytest.raises(fm.ParseError, match="instancé:3:26"):
        load(*paths)


def test_rddl_is_told_by_its_first_word():
    assert all(map(is_rddl, ["domain d {", "// (variables\r\n\t non-fluents n {", "instance i"]))
    assert not any(map(is_rddl, ["", "// domain d {\n(variables (x a b))", "domains", "/" * 10**5]))


def test_the_agent_of_a_pomdp_that_is_out_of_reach_says_so():
    paths = competition("Traffic", kind="POMDP")
    solution = fm.solve(load(*paths))
    with pytest.raises(fm.LimitError, match="too large to solve with its state hidden"):
        solution.rddl_agent().evaluate(simulator(*paths))


def test_the_agent_of_a_saved_solution_sets_every_kind_of_action_fluent(small, path, tmp_path):
    mdp = small(
        pvariables="""aim : {action-fluent, grade, default = @low};
            set(item, grade) : {action-fluent, grade, default = @low};
            noop : {action-fluent, bool, default = false}; brake : {action-fluent, bool, default = true};""",
        items="a, b",
        g="aim",
        reward="PAY(g) - (aim ~= @low) + (exists_{?i : item} [W(?i) < 0.15 ^ set(?i, @mid) == @high]) + noop - brake",
        most=4,
    )
    fm.solve(mdp).save(tmp_path / "saved")
    solution = fm.load_solution(tmp_path / "saved")
    assert solution.action() == "aim=@high + set(a,@mid)=@high + noop=true + brake=false"
    agent, environment = solution.rddl_agent(), simulator(path)
    assert isinstance(agent, BaseAgent)
    assert agent.evaluate(environment, episodes=2)["mean"] == solution.value() == 13
    with pytest.raises(fm.InputError, match="reset"):
        agent.sample_action(environment.state)


def test_the_command_line(run):
    domain, instance = competition("GameOfLife")
    result = run("solve", domain, "--instance", instance, "--state", "alive(x1,y1)=true")
    assert (result.exit_code, "209.43" in result.stdout) == (0, True)
    assert run("solve", domain).exit_code == 2


@pytest.mark.slow
def test_reading_is_silent_and_changes_nothing_else(path, tmp_path):
    path.write_text(text(sections="state-action-constraints { go => x; };"))
    script = """
import sys, matplotlib, factored_mse as fm
assert "pyRDDLGym" not in sys.modules
matplotlib.use("svg")
fm.load("small.rddl")
assert matplotlib.get_backend() == "svg"
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert list(tmp_path.iterdir()) == [path]


def test_a_missing_extra_is_named(small, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyRDDLGym", None)
    with pytest.raises(fm.InputError, match=r"factored-mse\[rddl\]"):
        small()


@pytest.mark.filterwarnings("error::factored_mse.ModelWarning")
@pytest.mark.parametrize("copied", [copy.deepcopy, lambda agent: pickle.loads(pickle.dumps(agent))])
def test_an_agent_is_pickled_in_mid_episode(small, path, copied):
    agent = fm.solve(small(x="go", reward="3 * x - go")).rddl_agent()
    environment = simulator(path)
    state, _ = environment.reset()
    assert agent.sample_action(state) == {"go": True}
    twin = copied(agent)
    assert isinstance(twin, BaseAgent)
    assert twin.sample_action(state) == {}
    assert twin.evaluate(environment)["mean"] == 2
