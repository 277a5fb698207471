"""Saved files, pickles and many jobs at once."""

import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import FORD, ROOT, slow_after
from pytest import approx
from random_models import RandomModel

import factored_mse as fm
from factored_mse._values.solved_region import SolvedRegion


@pytest.fixture
def no_solving(monkeypatch):
    return lambda: monkeypatch.setattr(SolvedRegion, "solved", lambda *_: pytest.fail("solved again"))


@pytest.mark.parametrize("seed", slow_after(5, range(25)))
def test_a_saved_solution_gives_the_same_answers(loads, tmp_path, no_solving, seed):
    model = RandomModel(seed)
    solution = fm.solve(
        loads(model.text), start=model.named(0) if seed % 2 else None, max_iterations=3 if seed % 5 == 0 else None
    )
    solution.save(path := tmp_path / "any name")
    no_solving()
    for opened in (fm.load_solution(path), pickle.loads(pickle.dumps(solution))):
        assert str(opened.explain(model.named(0))) == str(solution.explain(model.named(0)))
        assert opened.q_values(model.named(0)) == pytest.approx(solution.q_values(model.named(0)), rel=1e-13, abs=1e-13)
        assert (opened.converged, opened.error_bound) == (solution.converged, solution.error_bound)


def test_a_file_of_format_1_opens(no_solving):
    """This fixture is a promise to users: never write it again."""
    no_solving()
    solution = fm.load_solution(ROOT / "tests" / "saved" / "ford-format-1.npz")
    assert solution.q_values() == pytest.approx({"walk": 80.109890, "wade": 69.891508, "wait": 72.098901}, abs=1e-6)
    assert [c["name"] for c in solution.explain().to_dict()["components"]] == ["journey", "comfort", "action cost"]


def test_every_command_takes_a_saved_file(run, tmp_path, no_solving):
    path = tmp_path / "ford.npz"
    assert run("solve", FORD, "--save", path).exit_code == 0
    assert json.loads(run("solve", path, "--discount", 0, "--json").stdout)["value"] == 0
    expected = run("explain", FORD, "--state", "place=river", "--all-states").stdout
    no_solving()
    assert run("explain", path, "--state", "place=river").stdout == expected
    for command in (["info"], ["survey"], ["solve", "--all-states"], ["convert", tmp_path / "out.spudd"]):
        assert run(command[0], path, *command[1:]).exit_code == 0


def test_damaged_and_newer_files_are_refused(ford, tmp_path):
    ford.save(path := tmp_path / "ford.npz")
    data, arrays = path.read_bytes(), dict(np.load(path))
    with zipfile.ZipFile(path) as archive:
        middle = archive.getinfo("values.npy").header_offset + 90
    for damaged in (data[: len(data) // 2], data[:middle] + bytes([data[middle] ^ 1]) + data[middle + 1 :]):
        path.write_bytes(damaged)
        with pytest.raises(fm.InputError, match="damaged or cut short"):
            fm.load_solution(path)
    for change, message in [
        ({"format_version": 99}, "format 99, which is newer"),
        ({"format_version": [3]}, "damaged"),
        ({"values": arrays["values"][:, 1:]}, "damaged"),
        ({"model_children": arrays["model_children"] + 99}, "damaged"),
        ({"header": np.array([{}], dtype=object)}, "damaged"),
    ]:
        np.savez(path, **arrays | change)
        with pytest.raises(fm.InputError, match=message):
            fm.load_solution(path)
    np.savez(path, x=[1])
    with pytest.raises(fm.InputError, match="not a solution saved by"):
        fm.load(path)
    with pytest.raises(fm.InputError, match="not a saved solution"):
        fm.load_solution(FORD)


def test_a_failed_save_keeps_the_old_file(ford, tmp_path, monkeypatch):
    def fail(file, *_, **__):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    (path := tmp_path / "ford.npz").write_text("old")
    monkeypatch.setattr(np, "save", fail)
    with pytest.raises(fm.InputError, match="no space left"):
        ford.save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("ford.npz", "old")]


def test_output_never_replaces_the_input(run, tmp_path):
    (path := tmp_path / "ford").write_text(FORD.read_text())
    assert run("solve", path, "--save", path).exit_code == run("convert", path, path).exit_code == 2
    assert path.read_text() == FORD.read_text()


def test_everything_pickles(ford):
    for thing in (ford.mdp, ford, ford.why_not("wade"), ford.occupancy(), ford.policy_diagram(), ford.evaluate("wade")):
        assert repr(pickle.loads(pickle.dumps(thing))) == repr(thing)
    assert pickle.loads(pickle.dumps(ford.explain())).to_dict() == ford.explain().to_dict()


def explained(mdp):
    return fm.solve(mdp).explain(dict.fromkeys(mdp.variables, "v0")).to_dict()


@pytest.mark.slow
def test_threads_may_share_models(loads):
    models = [loads(RandomModel(seed).text) for seed in range(8)]
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(explained, models * 6)) == [explained(mdp) for mdp in models] * 6


@pytest.mark.slow
def test_a_sweep_on_a_local_dask_cluster():
    distributed = pytest.importorskip("distributed")
    models = [fm.load(FORD, discount=discount) for discount in (0.9, 0.95)]
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        solutions = client.map(fm.solve, models)
        explanations = client.gather(client.map(fm.Solution.explain, solutions))
        assert [solution.value() for solution in client.gather(solutions)] == [fm.solve(mdp).value() for mdp in models]
    assert [str(explanation) for explanation in explanations] == [str(fm.solve(mdp).explain()) for mdp in models]


@pytest.mark.parametrize("horizon", [None, 8])
@pytest.mark.parametrize("spoil", [lambda v: 1.1 * v, lambda v: v + 1e-4, lambda v: v + 1e-4 * (v == v.max())])
def test_values_that_are_not_the_models_are_refused(tmp_path, horizon, spoil):
    fm.solve(fm.load(FORD, horizon=horizon)).save(tmp_path / "sound")
    with np.load(tmp_path / "sound") as archive:
        np.savez(tmp_path / "spoilt.npz", **{**archive, "values": spoil(archive["values"])})
    with pytest.raises(fm.InputError, match="its values are not those of its model"):
        fm.load_solution(tmp_path / "spoilt.npz")


@pytest.mark.parametrize("name", ["compiled", "dense", "checkpoints", "arrays"])
def test_files_of_format_2_give_the_answers_that_they_gave(name):
    """Never write these files again."""
    then = json.loads((ROOT / "tests" / "saved" / "answers-format-2.json").read_text())[name]
    solution = fm.load_solution(ROOT / "tests" / "saved" / f"{name}-format-2.npz")
    assert solution.engine == then["engine"]
    assert solution.q_values() == pytest.approx(then["q"], abs=1e-9)
    if then["early"]:
        assert solution.q_values(steps_left=3) == pytest.approx(then["early"], abs=1e-9)
    if "caveats" in then:
        assert solution.why().to_dict()["caveats"] == then["caveats"]


SAVED = ROOT / "tests" / "saved"


@pytest.mark.parametrize("name", ["weights", "layers", "in-time"])
def test_files_of_format_3_open(name):
    solution = fm.load_solution(ROOT / "tests" / "saved" / f"{name}-format-3.npz")
    expected = fm.solve(solution.mdp, objective=solution.objective)
    assert (solution.action(), solution.value()) == (expected.action(), approx(expected.value()))


def test_old_files_keep_their_answers_and_are_solved_again_under_the_new_defaults():
    leap, timed = SAVED / "goal-reward-format-2.npz", SAVED / "unit-costs-horizon-format-2.npz"
    assert (fm.load_solution(leap).action(), fm.load_solution(timed).action()) == ("climb", "leap")
    assert fm.solve(fm.load(leap)).value() == approx(0.9 * 50 - 2)
    assert fm.solve(fm.load(timed)).value() == approx(1 - 0.2**2)
