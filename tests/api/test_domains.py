from functools import cache

import numpy as np
import pytest
from factored_mse.domains import course_advising, handwashing, hazard, sysadmin

import factored_mse as fm
from factored_mse._api.examples import EXAMPLES, example


@cache
def solved(name):
    return fm.solve(example(name), fully_observed=True)


def test_the_ford_is_the_model_of_its_file(ford):
    for place in ford.mdp.variables["place"]:
        for boots in ford.mdp.variables["boots"]:
            state = {"place": place, "boots": boots}
            assert solved("ford").q_values(state) == pytest.approx(ford.q_values(state), abs=2e-6)
    ours, theirs = (solution.explain().to_dict()["components"] for solution in (solved("ford"), ford))
    assert [(c["name"], c["source"]) for c in ours] == [(c["name"], c["source"]) for c in theirs]
    for one, other in zip(ours, theirs, strict=True):
        assert one["scenarios"] == [s | {"frequency": pytest.approx(s["frequency"])} for s in other["scenarios"]]


@pytest.mark.parametrize(
    ("domain", "size"),
    [
        (course_advising, {"areas": 2, "levels": 2, "terms": 4}),
        (handwashing, {"levels": 1, "memory": 1}),
        (hazard, {"width": 4, "height": 3}),
        (sysadmin, {"computers": 5}),
        (sysadmin, {"computers": 4, "shape": "star"}),
        (sysadmin, {"computers": 4, "shape": [(1, 3), (3, 4), (4, 1)]}),
    ],
)
def test_small_sizes_agree_with_the_flat_solver(domain, size):
    mdp = domain.build(**size)
    solution, flat = fm.solve(mdp, all_states=True), fm.solve(mdp, all_states=True, engine="flat")
    for state in [mdp.start, *solution.sample_states(50)]:
        assert solution.q_values(state) == pytest.approx(flat.q_values(state), abs=2e-6)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_start_is_explained_in_the_domains_words_on_one_screen(name):
    explanation = solved(name).explain()
    assert explanation.optimal
    screens = 2 if name == "diabetes" else 1  # its proof needs a term for nearly each of its concerns
    assert sum(1 + len(line) // 120 for line in str(explanation).splitlines()) <= 24 * screens
    assert explanation.terms or None in explanation.to_dict()["q"].values()
    assert not any("=" in term["text"] for term in explanation.terms)


def test_the_road_is_long_and_sure_or_short_and_risky():
    mdp = example("road")
    with pytest.warns(fm.ModelWarning, match="dead end"):
        (drive, shortcut, bridge), rewards = mdp.to_arrays()
    home, mile5, mile9, town, ditch = map(mdp.variables["place"].index, ["home", "mile5", "mile9", "town", "ditch"])
    assert [np.linalg.matrix_power(drive, steps)[home, town] for steps in (10, 11)] == [0, 1]
    assert shortcut[home, [town, ditch]] == pytest.approx([0.9, 0.1])
    assert bridge[mile5, mile9] == 1 and rewards[mile5, [0, 2]].tolist() == [-1, -5]
    with pytest.warns(fm.ModelWarning, match="dead end"):
        assert mdp.reweighted({"time on the road": 2, "the toll": 0.25}).to_arrays()[1][mile5, 2] == -3


@pytest.mark.slow
def test_sizes():
    assert solved("course-advising").mdp.state_count > 100_000_000
    assert solved("handwashing").mdp.state_count >= 200_000
    assert sysadmin.build(computers=60, shape="star").state_count == 2**60


def test_the_hazard_is_named():
    solution = solved("hazard")
    assert "clear of the pit" in str(solution.explain())
    assert "Going north avoids a state where you are in the pit" in str(solution.explain(bound="tight"))
    (reason,) = solution.why_not("east").to_dict()["contrast"]["reasons"]
    assert "avoids a state where you are in the pit" in reason["text"]
    assert fm.solve(hazard.build(penalty=0)).action() == "east"


def test_a_course_needs_its_prerequisites_and_is_not_passed_twice():
    actions = solved("course-advising").q_values({"systems1": "passed", "theory1": "failed"})
    offered = {course for action in actions for course in action.split("+")}
    assert offered == {"rest", "systems2", "theory1", "learning1"}


@pytest.mark.parametrize(
    ("name", "state", "advice"),
    [
        ("handwashing", {}, "instruction_soap"),
        ("handwashing", {"step": "lathered"}, "instruction_rinse"),
        ("handwashing", {"step": "wet"}, "instruction_dry"),
        ("handwashing", {"step": "clean"}, "wait"),
        ("handwashing", {"awareness": "high"}, "wait"),
        ("handwashing", {"responds_to": "hint"}, "hint_soap"),
        ("handwashing", {"responds_to": "none"}, "call_carer"),
        ("handwashing", {"prompts": 1, "last_prompt": "instruction"}, "video_soap"),
        ("course-advising", {}, "systems1+learning1"),
        ("sysadmin", {}, "reboot_c1"),
        ("sysadmin", {"c1": "up"}, "wait"),
        ("sysadmin", {"c1": "up", "c5": "down"}, "reboot_c5"),
    ],
)
def test_the_advice_makes_sense(name, state, advice):
    assert solved(name).action(state) == advice


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: example("course_advising"), "did you mean 'course-advising'"),
        (lambda: course_advising.build(areas=7), "areas must be from 1 to 6"),
        (lambda: handwashing.build(levels=4), "levels must be from 1 to 3"),
        (lambda: hazard.build(width=2), "at least 3 by 3"),
        (lambda: sysadmin.build(shape="rign"), "'ring'"),
        (lambda: sysadmin.build(computers=3, shape=[(1, 4)]), "no variable 'c4'"),
    ],
)
def test_bad_names_and_sizes(mistake, message):
    with pytest.raises(fm.InputError, match=message):
        mistake()
