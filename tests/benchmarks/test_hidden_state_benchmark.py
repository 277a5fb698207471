"""The POMDP benchmark hands its peers the right model, and notices a wrong bound."""

import json

import pytest
from click.testing import CliRunner

import factored_mse as fm
from benchmarks.flat_pomdp import FlatPomdp
from benchmarks.hidden_state import main
from benchmarks.hidden_state_checks import mistakes

COIN = """\
discount: 0.5
values: reward
states: heads tails
actions: look say-heads say-tails
observations: heads tails
start: uniform
T: * identity
O: * uniform
O: look
1 0
0 1
R: look : * : * : * -1
R: say-heads : heads : * : * 4
R: say-heads : tails : * : * -4
R: say-tails : heads : * : * -4
R: say-tails : tails : * : * 4
"""
"""Look once, and then be right for ever: -1 + 0.5 * 8 = 3. Guessing first earns 0 + 0.5 * 3."""

SHOWN_COIN = """\
<pomdpx version="1.0"><Discount>0.5</Discount>
<Variable>
<StateVar vnamePrev="coin_0" vnameCurr="coin_1" fullyObs="true"><ValueEnum>heads tails</ValueEnum></StateVar>
<StateVar vnamePrev="dust_0" vnameCurr="dust_1"><ValueEnum>some none</ValueEnum></StateVar>
<ObsVar vname="noise"><ValueEnum>hum buzz</ValueEnum></ObsVar>
<ActionVar vname="say"><ValueEnum>heads tails</ValueEnum></ActionVar><RewardVar vname="prize"/>
</Variable>
<InitialStateBelief><CondProb><Var>coin_0</Var><Parent>null</Parent><Parameter type="TBL">
<Entry><Instance>-</Instance><ProbTable>0.25 0.75</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>dust_0</Var><Parent>null</Parent><Parameter type="TBL">
<Entry><Instance>-</Instance><ProbTable>uniform</ProbTable></Entry></Parameter></CondProb></InitialStateBelief>
<StateTransitionFunction><CondProb><Var>coin_1</Var><Parent>coin_0</Parent><Parameter type="TBL">
<Entry><Instance>- -</Instance><ProbTable>identity</ProbTable></Entry></Parameter></CondProb>
<CondProb><Var>dust_1</Var><Parent>dust_0</Parent><Parameter type="TBL">
<Entry><Instance>- -</Instance><ProbTable>identity</ProbTable></Entry></Parameter></CondProb></StateTransitionFunction>
<ObsFunction><CondProb><Var>noise</Var><Parent>coin_1</Parent><Parameter type="TBL">
<Entry><Instance>* -</Instance><ProbTable>uniform</ProbTable></Entry></Parameter></CondProb></ObsFunction>
<RewardFunction><Func><Var>prize</Var><Parent>say coin_0</Parent><Parameter type="TBL">
<Entry><Instance>- -</Instance><ValueTable>4 -4 -4 2</ValueTable></Entry></Parameter></Func></RewardFunction>
</pomdpx>
"""
"""The coin is seen before the first action, so the value is 0.25 * 8 + 0.75 * 4 = 5."""


def tossed_coin():
    """Tossing shows whether the coin turned over, which the state arrived in does not tell: -1 + 0.5 * 8 = 3."""
    model = fm.Builder(discount=0.5)
    model.variable("coin", ["heads", "tails"], start="heads")
    model.variable("tossed", [False, True], start=False)
    model.observation("turned", [False, True])
    model.action("toss", cost=1)
    model.cpt("coin", {"heads": 0.5, "tails": 0.5}, action="toss")
    model.cpt("tossed", True, action="toss")
    model.observe("turned", lambda coin, coin_next: coin != coin_next, action="toss")
    for side in ("heads", "tails"):
        model.action(saying := f"say-{side}")
        model.cost(-4, action=saying, when=f"coin = {side} and tossed = true")
    return model.build()


@pytest.fixture(params=["hidden", "shown", "tossed"])
def model_and_value(request, tmp_path):
    if request.param == "tossed":
        return tossed_coin(), 3
    name, text, value = ("coin.pomdp", COIN, 3) if request.param == "hidden" else ("coin.pomdpx", SHOWN_COIN, 5)
    (tmp_path / name).write_text(text)
    return fm.load(tmp_path / name), value


@pytest.mark.parametrize("library", ["skdecide", "stormpy"])
def test_a_peer_finds_the_value(library, model_and_value, tmp_path):
    pytest.importorskip(library)
    mdp, value = model_and_value
    pomdp, told = FlatPomdp(mdp), []
    if library == "skdecide":
        from benchmarks import skdecide_peer

        skdecide_peer.solve(pomdp, 60, lambda _, *bounds: told.append(bounds))
    else:
        from benchmarks import storm_pomdp_peer

        storm_pomdp_peer.solve(pomdp, 60, lambda _, *bounds: told.append(bounds), tmp_path / "coin.drn")
    assert [pomdp.original(bound) for bound in told[-1]] == pytest.approx([value, value], abs=0.0011)


@pytest.mark.parametrize(
    ("entry", "run", "count"),
    [
        ({"value_between": [1, 2]}, {"lower": 2.00001}, 0),
        ({"value_between": [1, 2]}, {"lower": 2.0001, "upper": 3}, 1),
        ({"value_between": [1, 2]}, {"lower": 0, "upper": 0.9999}, 1),
        ({"value_between": [1, 2]}, {"lower": 1.6, "upper": 1.4}, 1),
        (
            {"exact": {"q": {"a": 1, "b": 0}}},
            {"lower": 1, "upper": 1, "q": {"a": 1, "b": 0.5}, "q_upper": {"a": 1, "b": 1}},
            1,
        ),
        ({"refuse": "continuous"}, {"refusal": "its observations are continuous"}, 0),
        ({"refuse": "continuous"}, {"lower": 1, "upper": 2}, 1),
    ],
)
def test_mistakes(entry, run, count):
    assert len(mistakes(entry, run)) == count


@pytest.mark.slow
@pytest.mark.parametrize(("guess", "exit_code"), [(1.5, 0), (4, 1)])
def test_the_command_checks_and_reports(tmp_path, guess, exit_code):
    (tmp_path / "coin.pomdp").write_text(COIN)
    (tmp_path / "later.pomdp").write_text(COIN)
    known = {"states": 2, "value_between": [3, 3]}
    entries = [
        known | {"file": "coin.pomdp", "sarsop": [2.9, 3.1], "q_between": {"say-heads": [guess, guess]}},
        known | {"file": "later.pomdp"},
    ]
    (tmp_path / "expected.json").write_text(json.dumps(entries))
    result = CliRunner().invoke(main, ["--no-peer", "--pomdp", str(tmp_path), "--output", str(tmp_path)])
    report = (tmp_path / "benchmark.md").read_text()
    assert result.exit_code == exit_code
    assert f"no wider on **{1 - exit_code} of the 1**" in report
    assert ("Q(say-heads) is given as" in report) == bool(exit_code)
    assert "`why`, step 2" in report
