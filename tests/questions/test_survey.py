import json
import pickle
import sys
from collections import Counter

import matplotlib
import numpy as np
import pytest
from conftest import FORD
from scipy import stats

import factored_mse as fm
from factored_mse._limits import watching
from factored_mse._questions.survey import Lengths


def ladder(rungs=12, start=4, **objective):
    """One can only climb, so the rungs below the start are out of reach. At the top, all actions tie."""
    model = fm.Builder(**(objective or {"discount": 0.9}))
    model.variable("rung", range(rungs), start=start)
    for action in ("climb", "clamber", "rest"):
        model.action(action)
    model.cpt("rung", lambda rung: min(rung + 1, rungs - 1), action=["climb", "clamber"])
    model.reward("height", lambda rung: rung**2)
    return fm.solve(model.build())


def rungs(survey):
    return [int(point["state"]["rung"]) for point in survey.to_dict()["points"]]


@pytest.mark.parametrize("bound", ["paper", "tight"])
@pytest.mark.parametrize("name", ["ford", "hazard", "handwashing", "course-advising"])
@pytest.mark.slow
def test_every_figure_is_what_the_explanations_give(name, bound):
    solution = fm.solve(fm.load(f"example:{name}"))
    survey = solution.survey(bound=bound, max_states=40).to_dict()
    explained = [solution.explain(point["state"], bound=bound).to_dict() for point in survey["points"]]
    for point, told in zip(survey["points"], explained, strict=True):
        assert [point[key] for key in ("action", "tied", "sufficient")] == [told["action"], told["tied"], True]
        assert point["templates"] == [term["template"] for term in told["terms"]]
        assert point["margin"] == (told["runner_up"] and told["value"] - told["threshold"])
    proved = [told for told in explained if told["runner_up"]]
    terms, lengths = [term for told in proved for term in told["terms"]], [len(told["terms"]) for told in proved]
    assert survey["lengths"] == Counter(map(str, lengths))
    assert (survey["mean_length"], survey["median_length"]) == (np.mean(lengths), np.median(lengths))
    assert Counter(survey["templates"]) == Counter(str(term["template"]) for term in terms)
    assert survey["avoided"] == sum(term["avoided"] for term in terms)
    assert survey["some_tie"] == sum(len(told["tied"]) > 1 for told in explained)
    assert survey["proved"] + survey["all_tie"] + survey["one_action"] == survey["surveyed"] == len(explained)

    margins = np.array([told["value"] - told["threshold"] for told in proved])
    assert sum(row["states"] for row in survey["margin_bins"]) == len(proved)
    for row in survey["margin_bins"]:
        inside = np.array(lengths)[(margins >= row["min_margin"]) & (margins <= row["max_margin"])]
        assert (row["states"], row["mean_length"]) == (len(inside), inside.mean())
        assert (row["min_length"], row["max_length"]) == (inside.min(), inside.max())
    expected = stats.spearmanr(margins.round(6), lengths).statistic if len(set(lengths)) > 1 else None
    assert survey["rank_correlation"] == pytest.approx(expected)


def test_noise_has_no_rank(ford):
    error = ford._values.home.accuracy.value_error
    proved = Lengths.of([(1, 4), (1 + error, 3), (2, 3), (5, 1)], error)
    assert proved.rank_correlation == pytest.approx(stats.spearmanr([1, 1, 2, 5], [4, 3, 3, 1]).statistic)
    assert [row.states for row in proved.bins] == [2, 1, 1]


def test_it_covers_the_reachable_states_unless_told_otherwise():
    solution = ladder()
    reachable, every = solution.survey(), solution.survey(all_states=True)
    assert rungs(reachable) == list(range(4, 12)) and "all 8 reachable states" in str(reachable)
    assert rungs(every) == rungs(ladder(start=None).survey()) == list(range(12)) and "all 12 states" in str(every)
    counts = {"states": 8, "sampled": False, "proved": 7, "all_tie": 1, "some_tie": 8, "insufficient": 0}
    assert reachable.to_dict().items() >= counts.items()
    assert rungs(fm.solve(solution.mdp, start={"rung": 10}).survey()) == [10, 11]


@pytest.mark.parametrize("size", [3, 6])
@pytest.mark.slow
def test_a_sample_is_seeded_uniform_and_without_replacement(size):
    solution = ladder()
    samples = [rungs(solution.survey(max_states=size, seed=seed)) for seed in range(150)]
    assert all(len(set(sample)) == len(sample) == size for sample in samples)
    drawn = Counter(rung for sample in samples for rung in sample)
    assert set(drawn) == set(range(4, 12)) and stats.chisquare(list(drawn.values())).pvalue > 0.01
    again = solution.survey(max_states=size, seed=7)
    assert rungs(again) == samples[7] and again.to_dict()["sampled"]
    assert f"{size} out of 8 reachable states (seed 7)" in str(again)


def test_a_horizon_is_surveyed_at_the_steps_left():
    solution = ladder(horizon=5)
    assert "5 steps left" in str(solution.survey())
    last = solution.survey(steps_left=1)
    assert "1 step left" in str(last)
    assert [point["margin"] for point in last.to_dict()["points"]] == [9, 11, 13, 15, 17, 19, 21, None]
    with pytest.raises(fm.InputError, match="no step is left"):
        solution.survey(steps_left=0)


def test_coarse_values_show_no_ties():
    survey = fm.solve(fm.load("example:hazard"), max_iterations=1).survey()
    assert "cannot be told apart" in str(survey) and " tie" not in str(survey)


def test_nothing_to_prove(tmp_path):
    survey = ladder(start=11).survey()
    assert survey.to_dict().items() >= {"lengths": {}, "mean_length": None, "rank_correlation": None}.items()
    survey.plot(tmp_path / "empty.svg")
    assert "No state has a proof" in (tmp_path / "empty.svg").read_text()


@pytest.mark.parametrize("option", [{"max_states": 0}, {"seed": -1}, {"bound": "loose"}, {"split": "some"}])
def test_bad_options(ford, option):
    with pytest.raises(fm.InputError, match=next(iter(option))):
        ford.survey(**option)


def test_progress_is_reported():
    solution, fractions = ladder(), []
    with watching(on_progress=lambda stage, fraction: "explaining" in stage and fractions.append(fraction)):
        solution.survey()
    assert fractions == [done / 8 for done in range(8)]


@pytest.mark.parametrize(("name", "magic"), [("a.png", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.PDF", b"%PDF")])
def test_a_pickled_survey_plots_and_leaves_matplotlib_as_it_was(ford, tmp_path, name, magic):
    survey = ford.survey()
    copy, style = pickle.loads(pickle.dumps(survey)), matplotlib.rcParams.copy()
    assert (str(copy), copy.to_dict()) == (str(survey), survey.to_dict())
    copy.plot(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(magic) and len(list(tmp_path.iterdir())) == 1
    assert dict.items(matplotlib.rcParams) == dict.items(style)


def test_plots_that_cannot_be_made(ford, tmp_path, monkeypatch):
    with pytest.raises(fm.InputError, match=r"\.png, \.svg or \.pdf"):
        ford.survey().plot(tmp_path / "a.gif")
    monkeypatch.setitem(sys.modules, "matplotlib.style", None)
    monkeypatch.delitem(sys.modules, "factored_mse._presenting.plots", raising=False)
    monkeypatch.delattr("factored_mse._presenting.plots", raising=False)
    with pytest.raises(fm.InputError, match=r"factored-mse\[plot\]"):
        ford.survey().plot(tmp_path / "a.png")
    assert not list(tmp_path.iterdir())


def test_the_command_line_gives_the_same(ford, run, tmp_path):
    survey = ford.survey(bound="tight", max_states=3, seed=2)
    flags = ("--bound", "tight", "--max-states", 3, "--seed", 2)
    assert run("survey", FORD, *flags, "--plot", tmp_path / "a.svg").stdout == f"{survey}\n"
    assert (tmp_path / "a.svg").exists()
    assert json.loads(run("survey", FORD, *flags, "--json").stdout)["lengths"] == survey.to_dict()["lengths"]
