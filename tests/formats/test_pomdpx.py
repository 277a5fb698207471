"""POMDPX, against numbers worked by hand and against dense arrays."""

import gzip
import itertools
import pickle
import re

import numpy as np
import pytest

import factored_mse as fm

pytestmark = pytest.mark.filterwarnings("error::factored_mse.ModelWarning")


def function(var, parents, parameter, kind="TBL", tag="CondProb"):
    head = f"<Var>{var}</Var><Parent>{parents}</Parent>"
    return f'<{tag}>{head}<Parameter type="{kind}">\n{parameter}</Parameter></{tag}>\n'


def table(var, parents, *entries, reward=False):
    """An entry is written as "instance: numbers"."""
    tag = "ValueTable" if reward else "ProbTable"
    rows = (entry.split(": ") for entry in entries)
    text = "".join(f"<Entry><Instance>{at}</Instance><{tag}>{numbers}</{tag}></Entry>\n" for at, numbers in rows)
    return function(var, parents, text, tag="Func" if reward else "CondProb")


def dag(var, parents, root, templates="", tag="CondProb"):
    return function(var, parents, f"<DAG>{root}</DAG>{templates}", "DD", tag)


def node(var, **edges):
    inner = {val: part if isinstance(part, str) else f"<Terminal>{part}</Terminal>" for val, part in edges.items()}
    return f'<Node var="{var}">' + "".join(f'<Edge val="{v}">{part}</Edge>' for v, part in inner.items()) + "</Node>"


def sub(kind, **attributes):
    return f'<SubDAG type="{kind}" ' + " ".join(f'{key}="{value}"' for key, value in attributes.items()) + "/>"


def document(variables, start, moves, sights, rewards):
    return f"""<?xml version="1.0" encoding="ISO-8859-1"?>
<pomdpx version="1.0"><Description>A test</Description>
<Discount>0.5</Discount>
<Variable>{variables}</Variable>
<InitialStateBelief>{start}</InitialStateBelief>
<StateTransitionFunction>{moves}</StateTransitionFunction>
<ObsFunction>{sights}</ObsFunction>
<RewardFunction>{rewards}</RewardFunction>
</pomdpx>
"""


VARIABLES = """
<StateVar vnamePrev="boat_0" vnameCurr="boat_1" fullyObs="true"><ValueEnum>port sea</ValueEnum></StateVar>
<StateVar vnamePrev="fish_0" vnameCurr="fish_1"><ValueEnum>few many</ValueEnum></StateVar>
<ObsVar vname="sonar"><ValueEnum>quiet ping</ValueEnum></ObsVar>
<ActionVar vname="do"><ValueEnum>sail cast</ValueEnum></ActionVar>
<RewardVar vname="fuel"/><RewardVar vname="catch"/>
"""
TABLES = {
    "start": table("boat_0", "null", "-: 0.75 0.25") + table("fish_0", "null", "-: uniform"),
    "moves": table("boat_1", "do boat_0", "cast - -: identity", "sail - -: 0 1 1 0")
    + table("fish_1", "do boat_0 fish_0", "* * - -: identity", "cast sea many *: 0.5"),
    "sights": table("sonar", "boat_1 fish_1", "* * quiet: 1", "sea - -: 0.9 0.1 0.3 0.7"),
    "rewards": table("fuel", "do", "sail: -1", reward=True)
    + table("catch", "do boat_0 fish_0", "cast sea -: 2 8", reward=True),
}
KEEP, SAIL = sub("persistent", var="fish_1"), [sub("deterministic", var="boat_1", val=to) for to in ("sea", "port")]
ECHO = node("fish_1", few=node("sonar", quiet=0.9, ping=0.1), many=node("sonar", ping=0.7, quiet=0.3))
DAGS = {
    "start": dag("boat_0", "null", node("boat_0", port=0.75, sea=0.25))
    + dag("fish_0", "null", sub("uniform", var="fish_0")),
    "moves": dag(
        "boat_1",
        "do boat_0",
        node("do", sail=node("boat_0", port=SAIL[0], sea=SAIL[1]), cast=sub("persistent", var="boat_1")),
    )
    + dag(
        "fish_1",
        "do boat_0 fish_0",
        node(
            "fish_0",
            few=KEEP,
            many=node("boat_0", port=KEEP, sea=node("do", sail=KEEP, cast=sub("uniform", var="fish_1"))),
        ),
    ),
    "sights": dag(
        "sonar",
        "boat_1 fish_1",
        node("boat_1", port=node("sonar", quiet=1), sea=sub("template", idref="echo")),
        f'<SubDAGTemplate id="echo">{ECHO}</SubDAGTemplate>',
    ),
    "rewards": dag("fuel", "do", node("do", sail=-1), tag="Func")
    + dag("catch", "do boat_0 fish_0", node("do", cast=node("boat_0", sea=node("fish_0", few=2, many=8))), tag="Func"),
}


def fishing(variables=VARIABLES, **sections):
    return document(variables, **TABLES | sections)


FISHING, FISHING_AS_DAGS = fishing(), fishing(**DAGS)


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        (path := tmp_path / "model").write_bytes(content if isinstance(content, bytes) else content.encode())
        return fm.load(path, **options)

    return load


def assert_is_fishing(mdp):
    assert (mdp.variables, mdp.actions) == ({"boat": ("port", "sea"), "fish": ("few", "many")}, ("sail", "cast"))
    assert mdp.observations == {"sonar": ("quiet", "ping"), "boat": ("port", "sea")}
    transitions, rewards = mdp.to_arrays()
    assert transitions[0].tolist() == [[0, 0, 1, 0], [0, 0, 0, 1], [1, 0, 0, 0], [0, 1, 0, 0]]
    assert transitions[1].tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0.5, 0.5]]
    assert rewards.tolist() == [[-1, 0], [-1, 0], [-1, 2], [-1, 8]]
    ping = {"sonar": "ping", "boat": "sea"}
    assert mdp.belief().chance_of_seeing("sail", ping) == pytest.approx(0.4)
    assert mdp.belief().chance_of_seeing("sail", {"sonar": "quiet", "boat": "port"}) == 0
    assert mdp.belief().after("sail", ping).probability("fish = many") == pytest.approx(0.35 / 0.4)
    at_sea = mdp.belief(seen={"boat": "sea"})
    assert at_sea.after("cast", ping).probability("fish = many") == pytest.approx(0.175 / (0.175 + 0.075))


@pytest.mark.parametrize("text", [FISHING, FISHING_AS_DAGS], ids=["TBL", "DD"])
def test_fishing(load, text):
    assert_is_fishing(mdp := load(text))
    assert_is_fishing(pickle.loads(pickle.dumps(mdp)))
    assert set(mdp.dependency_graph("sail").predecessors("fish'")) == {"fish"}


def test_the_last_state_of_a_horizon_earns_nothing(load):
    solution = fm.solve(load(FISHING, horizon=2))
    assert solution.q_values({"boat": "sea", "fish": "many"}) == pytest.approx({"sail": -1, "cast": 8 + 0.5 * 5})
    assert solution.value() == pytest.approx(0.75 * (0 + 3) / 2 + 0.25 * (3 + 10.5) / 2)


def test_each_func_is_a_named_part_of_the_reward(load):
    rewards = load(FISHING).reweighted({"fuel": 3, "catch": 0.5}).to_arrays()[1]
    assert rewards.tolist() == [[-3, 0], [-3, 0], [-3, 1], [-3, 4]]


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + FISHING,
        "\n  \n" + FISHING,
        FISHING.replace("\n", "\r\n"),
        FISHING.replace("\n", "\r"),
        FISHING.partition("\n")[2],
        FISHING.replace(' type="TBL"', "").replace("<Parent>null</Parent>", ""),
        FISHING.replace("<Instance>", "<!-- a note --><Instance>\n\t").replace("0.75", "<![CDATA[7.5e-1]]>"),
        FISHING.replace("<pomdpx ", '<!DOCTYPE pomdpx><pomdpx xmlns="urn:pomdpx" '),
        FISHING.replace("A test", "Pêche &amp; co").encode("latin-1"),
        gzip.compress(FISHING.encode()),
    ],
    ids=range(10),
)
def test_other_ways_to_save_it(load, content):
    assert_is_fishing(load(content))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig"])
def test_names_keep_their_accents(load, encoding):
    assert load(FISHING.replace("cast", "pêche").encode(encoding)).actions == ("sail", "pêche")


@pytest.mark.parametrize(
    ("now", "following", "name"),
    [
        ("fish0", "fish1", "fish"),
        ("fish2_0", "fish2_1", "fish2"),
        ("fish_now", "fish_next", "fish"),
        ("fishPrev", "fishCurr", "fish"),
        ("fish", "fish'", "fish"),
        ("old_fish", "new_fish", "fish"),
        ("stock", "stocked", "stock"),
        ("shoal", "school", "shoal"),
        ("sonar_0", "sonar_1", "sonar_0"),
    ],
)
def test_a_state_variable_is_named_by_its_stem(load, now, following, name):
    assert list(load(FISHING.replace("fish_0", now).replace("fish_1", following)).variables) == ["boat", name]


def test_two_variables_with_one_stem_keep_their_own_names(load):
    assert list(load(FISHING.replace("fish_0", "boat_2").replace("fish_1", "boat_3")).variables) == ["boat_0", "boat_2"]


def test_with_every_variable_observed_it_is_an_mdp(load):
    text = FISHING.replace('"fish_1">', '"fish_1" fullyObs="true">')
    bare = re.sub(r"(?s)<(ObsFunction|InitialStateBelief)>.*</\1>", "", text)
    for mdp in (load(text), load(bare)):
        assert not mdp.has_hidden_state
        assert mdp.to_arrays()[1].tolist() == [[-1, 0], [-1, 0], [-1, 2], [-1, 8]]
    assert load(bare).start is None


def test_a_model_may_show_little_or_nothing(load):
    variables = re.sub("<ObsVar.*", "", VARIABLES)
    assert load(fishing(variables, sights="")).observations == {"boat": ("port", "sea")}
    blind = load(fishing(variables.replace("true", "false"), sights=""))
    assert blind.observations == {"observation": ("nothing",)}
    assert blind.belief().after("sail", "nothing").probability("boat = sea") == pytest.approx(0.75)


@pytest.mark.parametrize(
    "start",
    [
        table("fish_0", "boat_0", "port -: 0.5 0.5", "sea many: 1") + table("boat_0", "null", "*: 0.5"),
        table("fish_0 boat_0", "null", "- -: 0.25 0 0.25 0.5"),
        dag("boat_0", "null", node("boat_0", port=0.25, sea=node("fish_0", many=0.5))),
    ],
    ids=["parent", "joint table", "joint DAG"],
)
def test_the_variables_of_the_start_may_depend_on_each_other(load, start):
    mdp = load(fishing(VARIABLES.replace("true", "false"), start=start))
    states = [{"boat": boat, "fish": fish} for boat in ("port", "sea") for fish in ("few", "many")]
    assert list(map(mdp.belief().probability, states)) == pytest.approx([0.25, 0.25, 0, 0.5])


def random_table(rng, sizes, var, parents, *, reward=False):
    """Its text, and the same as a dense array with an axis for each parent in the order given."""
    order = list(map(int, rng.permutation(len(parents))))
    written = [parents[i] for i in order] + [var] * (not reward)
    dense = np.zeros([sizes[name] for name in written])
    entries, letter = [], {"m": "a", "n": "a", "u": "o", "v": "o"}
    for number in range(6):
        words = [rng.choice(["*", "-", "value"] if number or reward else ["*", "-"]) for _ in parents]
        words += ["-"] * (not reward)
        index = [rng.integers(n) if word == "value" else None for word, n in zip(words, dense.shape, strict=True)]
        shape = [n if word == "-" else 1 for word, n in zip(words, dense.shape, strict=True)]
        numbers = rng.integers(-3, 4, shape) if reward else rng.dirichlet(np.ones(shape[-1]), shape[:-1])
        dense[tuple(slice(None) if i is None else slice(i, i + 1) for i in index)] = numbers
        words = [w if i is None else f"{letter.get(x, 's')}{i}" for w, i, x in zip(words, index, written, strict=True)]
        entries.append(f"{' '.join(words)}: {' '.join(map(str, numbers.ravel().tolist()))}")
    text = table(var, " ".join(written[: len(parents)]), *entries, reward=reward)
    return text, dense.transpose([*np.argsort(order), *range(len(parents), dense.ndim)])


@pytest.mark.parametrize("seed", range(25))
def test_random_tables_agree_with_dense_arrays(load, seed):
    """There are two action variables, m and n, and two observations, u and v. X and Y follow x and y."""
    rng, sizes = np.random.default_rng(seed), {"m": 2, "n": 3, "x": 3, "X": 3, "y": 2, "Y": 2, "u": 2, "v": 3}
    kinds = {"x": "StateVar", "y": "StateVar", "u": "ObsVar", "v": "ObsVar", "m": "ActionVar", "n": "ActionVar"}
    variables = '<RewardVar vname="r"/>'
    for name, kind in kinds.items():
        naming = f'vnamePrev="{name}" vnameCurr="{name.upper()}"' if kind == "StateVar" else f'vname="{name}"'
        variables += f"<{kind} {naming}><NumValues>{sizes[name]}</NumValues></{kind}>"
    parents = {"x": "y", "X": "mxY", "Y": "nmxy", "u": "nXY", "v": "X"}
    text, dense = {}, {}
    for var, own in parents.items():
        text[var], dense[var] = random_table(rng, sizes, var, own)
    (early, now), (late, later) = (random_table(rng, sizes, "r", own, reward=True) for own in ("nxy", "myXuv"))
    start = text["x"] + table("y", "null", "-: 0.25 0.75")
    mdp = load(document(variables, start, text["Y"] + text["X"], text["v"] + text["u"], early + late))

    assert mdp.actions == tuple(f"a{m} + a{n}" for m in range(2) for n in range(3))
    step = np.einsum("mxYX,nmxyY,nXYu,Xv->mnxyXYuv", *(dense[var] for var in "XYuv"))
    transitions, rewards = mdp.to_arrays()
    assert transitions == pytest.approx(step.sum(axis=(6, 7)).reshape(6, 6, 6))
    assert pytest.approx((now + np.einsum("mnxyXYuv,myXuv->mnxy", step, later)).reshape(6, 6)) == rewards.T
    after = np.einsum("y,yx,mnxyXYuv->mnuvXY", [0.25, 0.75], dense["x"], step)
    for m, n, u, v in itertools.islice(np.ndindex(2, 3, 2, 3), seed % 5, None, 5):
        belief, joint = mdp.belief().after(f"a{m} + a{n}", {"u": f"o{u}", "v": f"o{v}"}), after[m, n, u, v]
        found = [belief.probability({"x": f"s{x}", "y": f"s{y}"}) for x, y in np.ndindex(3, 2)]
        assert found == pytest.approx(joint.ravel() / joint.sum())


def test_stars_are_not_spread_over_many_parents(load):
    bits = range(60)
    variables = '<ActionVar vname="do"><NumValues>1</NumValues></ActionVar><RewardVar vname="r"/>' + "".join(
        f'<StateVar vnamePrev="b{i}_0" vnameCurr="b{i}_1" fullyObs="true"><NumValues>2</NumValues></StateVar>'
        for i in bits
    )
    entries = (" ".join("s1" if j == i else "*" for j in bits) + f": {i}" for i in bits)
    rewards = table("r", " ".join(f"b{i}_0" for i in bits), *entries, reward=True)
    start = "".join(table(f"b{i}_0", "null", "s0: 1") for i in bits)
    moves = "".join(table(f"b{i}_1", f"b{i}_0", "- -: identity") for i in bits)
    mdp = load(document(variables, start, moves, "", rewards), time_limit=20)
    assert mdp.reward_diagram("a0")(mdp.start | {"b7": "s1", "b41": "s1"}) == 41


def test_rounded_rows_are_rescaled(load):
    assert_is_fishing(load(FISHING.replace(">0.5</Prob", ">0.499999</Prob")))
    with pytest.warns(fm.ModelWarning, match="fish_1 where do = cast, .* sum to 0.998; all such rows were rescaled"):
        assert_is_fishing(load(FISHING.replace(">0.5</Prob", ">0.499</Prob")))


def test_the_discount_can_be_replaced(load):
    text = FISHING.replace("<Discount>0.5", "<Discount>1")
    with pytest.raises(fm.ModelError, match="model:3: a discount of 1 needs a horizon"):
        load(text)
    assert (load(text, horizon=3).horizon, load(text, discount=0.9).discount) == (3, 0.9)
    assert load(text, goal="boat = sea").goal({"boat": "sea", "fish": "few"}) == 1


def assert_refused(load, text, old, new, message):
    """The error must give the line of the change."""
    line = text.count("\n", 0, text.index(old)) + 1
    with pytest.raises(fm.InputError, match=f"model:{line}:.*{message}"):
        load(text.replace(old, new, 1))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</Discount>", "</Discont>", "this is not valid XML: mismatched tag, inside the <Discount> of line 3"),
        ("ISO-8859-1", "runes", "the encoding that it declares cannot be read"),
        ("0.5</Discount>", "half</Discount>", "expected a finite number in <Discount>, found 'half'"),
        ("</Discount>", "</Discount><Discount/>", "expected one <Discount> in <pomdpx>"),
        ("</Discount>", "</Discount><Horizon/>", "expected <Description> or .* found <Horizon>"),
        (' vnameCurr="boat_1"', "", "expected the attribute vnameCurr in <StateVar>"),
        ('"true"', '"yes"', "expected another fullyObs in <StateVar>, found 'yes'"),
        ('"sonar"', '"boat_0"', "'boat_0' is repeated"),
        ('"sonar"', '"the sonar"', "expected a name for vname, found 'the sonar'"),
        ("few many", "few few", "'few' is repeated"),
        ("few many", "few -", "expected the name of a value, found '-'"),
        ("few many", "", "expected names in <ValueEnum>"),
        ("<ValueEnum>few many</ValueEnum>", "", "expected <NumValues> or <ValueEnum> in <StateVar>"),
        ("<ValueEnum>few many</ValueEnum>", "<NumValues>0</NumValues>", "expected a whole number from 1 up"),
        ("<Var>boat_1", "<Var>boat_0", "expected a vnameCurr in <Var>, found 'boat_0', which is a vnamePrev"),
        ("<Var>boat_1", "<Var>boat_1 fish_1", "expected one name in <Var>, found 2"),
        ("<Var>fish_0", "<Var>boat_0", "boat_0 is defined twice"),
        ("<Var>fuel", "<Var>feul", "expected a RewardVar in <Var>, found 'feul'; did you mean 'fuel'"),
        ("do boat_0<", "do baot_0<", "found 'baot_0'; did you mean 'boat_0'"),
        ("do boat_0<", "do do<", "do is repeated in the <Var> and <Parent>"),
        ("boat_1 fish_1<", "boat_1 fish_0<", "expected an ActionVar or a vnameCurr in <Parent>, found 'fish_0'"),
        ('"TBL"', '"CSV"', "expected another type in <Parameter>, found 'CSV'"),
        ("cast - -", "cast -", r"expected 3 words in <Instance> \(do boat_0 boat_1\), found 2"),
        ("cast - -", "cats - -", "expected a value of do, found 'cats'; did you mean 'cast'"),
        ("cast - -", "cast * -", "for identity, expected a '-' for each of two variables"),
        ("0 1 1 0", "0 1 1", "expected 4 numbers in <ProbTable>, found 3"),
        ("0 1 1 0", "0 1 2 -1", "expected a probability from 0 to 1 in <ProbTable>, found '-1'"),
        ("2 8", "uniform", "expected a finite number in <ValueTable>, found 'uniform'"),
        ("<ValueTable>-1</ValueTable>", "<ProbTable>1</ProbTable>", "expected <Instance> or <ValueTable> in <Entry>"),
        ("<ValueTable>-1</ValueTable>", "-1", "expected only elements in <Entry>, found the text '-1'"),
        (TABLES["sights"], "", "<ObsFunction> has no <CondProb> for sonar"),
        (TABLES["sights"], table("sonar", "do", "sail -: 1 0"), "of sonar where do = cast sum to 0, not 1"),
        (TABLES["start"], table("boat_0", "null", "-: 1 1"), "the probabilities of boat_0 sum to 2, not 1"),
        (
            TABLES["start"],
            table("boat_0", "fish_0", "- -: identity") + table("fish_0", "boat_0", "- -: identity"),
            "the variables of the start depend on each other in a cycle",
        ),
        (
            TABLES["moves"],
            table("boat_1", "fish_1", "- -: identity") + table("fish_1", "boat_1", "- -: identity"),
            "next-step variables depend on each other in a cycle",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_errors_give_the_line(load, old, new, message):
    text = FISHING.replace("A test", "Pêche")
    assert_refused(lambda changed: load(changed.encode("latin-1")), text, old, new, message)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('<Node var="fish_1">', '<Node var="fish_0">', "expected a variable of <Var> or <Parent>, found 'fish_0'"),
        ('<Edge val="sea">', '<Edge val="port">', "the edge 'port' of boat_0 is repeated"),
        ('<Edge val="sea">', '<Edge val="lake">', "expected a value of boat_0, found 'lake'"),
        ("<Terminal>0.75</Terminal>", "", "expected <Node> or <Terminal> or <SubDAG> in <Edge>"),
        ('"uniform"', '"unifrom"', "did you mean 'uniform'"),
        ('"uniform"', '"persistent"', "fish_0 cannot be persistent: it is a vnamePrev"),
        ('idref="echo"', 'idref="eco"', "expected the id of a template, found 'eco'"),
        (ECHO, sub("template", idref="echo"), "the template 'echo' is part of itself"),
        ("</SubDAGTemplate>", '</SubDAGTemplate><SubDAGTemplate id="echo"/>', "'echo' is repeated"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_in_dags_give_the_line(load, old, new, message):
    assert_refused(load, FISHING_AS_DAGS, old, new, message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\n<html></html>", "model:3: expected <pomdpx>, found <html>"),
        ("<pomdpx/>", "model:1: expected <Discount> in <pomdpx>, found none"),
        (FISHING[:300], "this is not valid XML"),
        (re.sub("<ActionVar.*", "", FISHING), "expected <ActionVar> in <Variable>, found none"),
        ('<!DOCTYPE pomdpx [<!ENTITY a "aa">]><pomdpx>&a;</pomdpx>', "found the entity 'a'"),
        ('<!DOCTYPE pomdpx [<!ENTITY a SYSTEM "model">]><pomdpx>&a;</pomdpx>', "found the entity 'a'"),
        ('<!DOCTYPE pomdpx SYSTEM "model"><pomdpx>&a;</pomdpx>', "found the entity 'a'"),
    ],
    ids=range(7),
)
def test_other_xml_is_refused(load, text, message):
    with pytest.raises(fm.ParseError, match=message):
        load(text)


def test_what_is_too_large_is_refused(load):
    deep = "<Terminal>1</Terminal>"
    for _ in range(300):
        deep = node("do", sail=deep)
    actions = "".join(f'<ActionVar vname="arm{i}"><NumValues>100</NumValues></ActionVar>' for i in range(9))
    for text, message in [
        (FISHING.replace("<ValueEnum>few many</ValueEnum>", "<NumValues>99999999999</NumValues>"), "number of values"),
        (fishing(VARIABLES + actions), "number of actions"),
        (fishing(rewards=dag("fuel", "do", deep, tag="Func")), "depth of the DAG"),
        ("<pomdpx>" * 100_000, "depth of the elements"),
    ]:
        with pytest.raises(fm.LimitError, match=message):
            load(text)
