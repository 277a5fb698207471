import itertools
import math

import numpy as np
import pytest
from random_models import RandomModel, bound, places, stated

import factored_mse as fm
from factored_mse._flat import solve_flat
from factored_mse._solving import backup, dynamics, frequencies
from factored_mse._solving.occupancy import occupancy

SEEDS = range(150)


@pytest.fixture(params=SEEDS)
def case(request, loads, monkeypatch):
    """A model, its solution and a state. Small models go straight to single states, so most are kept from that."""
    seed = request.param
    model, rng = RandomModel(seed), np.random.default_rng(seed)
    if seed % 3:
        monkeypatch.setattr(backup, "FEW_STATES", 0)
        monkeypatch.setattr(backup.Compiler, "_single_states_are_cheaper", lambda *_: False)
        monkeypatch.setattr(dynamics, "variable_order", lambda _: rng.permutation(model.n).tolist())
    if seed % 5 == 1:  # a collection between any two compilations
        compile_, transfer = backup.Compiler.compile, dynamics.Dynamics.__init__
        managers = []
        monkeypatch.setattr(
            dynamics.Dynamics, "__init__", lambda self, *a: (transfer(self, *a), managers.append(self.manager))[0]
        )
        monkeypatch.setattr(backup.Compiler, "compile", lambda *a: (managers[-1].collect(), compile_(*a))[1])
    s = int(rng.integers(len(model.states)))
    return model, fm.solve(loads(model.text), start=model.named(s) if seed % 2 else None), s


def test_values_are_within_the_error_bound_at_every_state_and_step(case):
    model, solution, _ = case
    tables = model.q_tables()
    for s in range(len(model.states)):
        for steps_left, table in zip(range(1, model.horizon + 1) if model.horizon else [None], tables, strict=True):
            q = solution.q_values(model.named(s), steps_left=steps_left)
            assert np.abs(list(q.values()) - table[:, s]).max() <= solution.error_bound + 1e-11
            best = np.flatnonzero(table[:, s] >= table[:, s].max() - 1e-9)[0]
            assert solution.action(model.named(s), steps_left=steps_left) == model.actions[best]
    assert solution.converged
    assert solution.error_bound <= 1e-6


@pytest.mark.parametrize("split", ["none", "costs", "all"])
def test_the_certificate_agrees_with_the_model_and_the_flat_solver(case, split):
    model, solution, s = case
    certificate = solution.explain(model.named(s), split=split).to_dict()
    state = tuple(model.states[s].tolist())
    flat = solve_flat(solution.mdp._model, method="sparse", epsilon=1e-11)
    _, visits, last = flat.occupancy(state, 1e-9)
    assert list(certificate["q"].values()) == pytest.approx(flat.q(state), abs=1e-6)
    total, q = np.zeros_like(model.net.T), np.zeros(len(model.actions))
    for component in certificate["components"]:
        members = [model.members(scenario) for scenario in component["scenarios"]]
        assert (sum(members) == 1).all()
        assert any(scenario["reward"] for scenario in component["scenarios"])
        for scenario, pairs in zip(component["scenarios"], members, strict=True):
            expected = (visits * pairs).sum(axis=(1, 2)) + last @ pairs[:, 0] * (component["source"] == "reward")
            assert list(scenario["frequency"].values()) == pytest.approx(expected, abs=1e-6)
            for i in range(len(alternatives := scenario["when"])):
                assert (model.members({"when": alternatives[:i] + alternatives[i + 1 :]}) != pairs).any()
            total += scenario["reward"] * pairs
            q += scenario["reward"] * np.array(list(scenario["frequency"].values()))
        assert sum(sc["frequency"]["a0"] for sc in component["scenarios"]) == pytest.approx(component["mass"])
    assert total == pytest.approx(model.net.T, abs=1e-9)
    assert q == pytest.approx(list(certificate["q"].values()), abs=1e-6)


@pytest.mark.parametrize("kind", ["paper", "tight"])
def test_brute_force_finds_no_shorter_explanation(case, kind):
    model, solution, s = case
    certificate = solution.explain(model.named(s), bound=kind).to_dict()
    terms, tight = stated(certificate["terms"]), kind == "tight"
    assert certificate["sufficient"]
    if certificate["threshold"] is None:
        assert (certificate["tied"], terms) == (model.actions, set())
        return
    assert certificate["bound"] == pytest.approx(bound(certificate, terms, tight), abs=1e-6)
    assert certificate["bound"] > certificate["threshold"]
    assert len(terms) <= len(solution.explain(model.named(s)).terms)
    for shorter in itertools.islice(itertools.combinations(places(certificate), len(terms) - 1), 3000):
        assert bound(certificate, set(shorter), tight) <= certificate["threshold"] + 1e-6


def test_templates_follow_the_frequencies(case):
    model, solution, s = case
    certificate = solution.explain(model.named(s)).to_dict()
    for term in certificate["terms"]:
        others = dict(certificate["components"][term["component"]]["scenarios"][term["scenario"]]["frequency"])
        ours = others.pop(certificate["action"])
        above, below = ours - max(others.values()), min(others.values()) - ours
        if not any(1e-10 < abs(lead) < 1e-6 for lead in (above, below)):
            lead = max(above, below)
            assert term["template"] == (1 if lead > 1e-8 else 2 if lead > -1e-8 else 3)
            assert term["direction"] == (None if lead < -1e-8 else "high" if above > -1e-8 else "low")


def test_forward_occupancy_agrees_with_backward_frequencies(case):
    model, solution, s = case
    state, solved = tuple(model.states[s].tolist()), solution._workspace.solved
    components = solution._workspace.wording().components
    backward, _ = solved.frequencies(components).at(state, model.horizon)
    forward = [group.forward(state, model.horizon)[0] for group in solved.frequencies(components)._groups]
    assert np.hstack([backward[:, :0], *forward]) == pytest.approx(backward, abs=1e-7)
    for action in range(len(model.actions)):
        visits = occupancy(solved.policy, state, action, model.horizon)
        manager = solved.values.bellman.dynamics.manager
        assert visits.total() == pytest.approx(solution.mdp._model.reward_mass(model.horizon))
        for scenario, leaf in enumerate(components.leaves):
            if (part := components.parts[components.owner[scenario]]).source == "reward":
                (members,) = manager.transfer([part.diagram.equals(leaf)])
                assert (visits * members).total() == pytest.approx(backward[action, scenario], abs=1e-7)


def test_components_too_many_to_tell_apart_at_once_get_chains_of_their_own(loads):
    n = 30
    text = f"(variables {' '.join(f'(x{i} on off)' for i in range(n))} (y good bad))"
    for action, y in (("keep", "(SAMEy)"), ("spoil", "(ybad)")):
        text += f" action {action} {' '.join(f'x{i} (0.25 0.75)' for i in range(n))} y {y} endaction"
    text += (
        f" reward [+ {' '.join(f'(x{i} (on (1)) (off (0)))' for i in range(n))} (y (good (1)) (bad (0)))] discount 0.5"
    )
    solution = fm.solve(loads(text))
    explanation = solution.explain({f"x{i}": "on" for i in range(n)} | {"y": "good"})
    components = solution._workspace.wording().components
    assert len(list(frequencies._groups(solution._workspace.solved.policy, components))) > 1
    on = [component["scenarios"][1]["frequency"]["keep"] for component in explanation.to_dict()["components"]]
    assert on == pytest.approx([1.25] * n + [2])
    assert math.isclose(explanation.value, 1.25 * n + 2)
