import gzip

import pytest
from conftest import FORD

import factored_mse as fm

HEAD = "(variables (x a b) (y p q r))\n"
ACTION = "action go x (SAMEx) y (SAMEy) endaction\n"


def model(x="(SAMEx)", y="(SAMEy)", more="", tail="reward (x (a (1)) (b (0))) discount 0.5"):
    return f"{HEAD}{more}\naction go\n x {x}\n y {y}\nendaction\n{tail}"


def probability(mdp, variable, **values):
    """One entry of the first action's CPT. `next_x` names the next value of x."""
    names = mdp._model.names
    assignment = [0] * (2 * len(names.variables))
    for name, value in values.items():
        x = names.variable(name.removeprefix("next_"))
        assignment[x + len(names.variables) * name.startswith("next_")] = names.value(x, value)
    return mdp._model.cpts[0][names.variable(variable)].at(assignment)


@pytest.mark.parametrize(
    ("cpt", "more"),
    [
        ("(0.25 0.75)", ""),
        ("(.25, 7.5E-1)", ""),
        ("(x' (b (0.75)) (a (0.25)))", ""),
        ("(x' (a (y (p (.25)) (q (1)) (r (1)))) (b (y (p (.75)) (q (-0.0)) (r (0)))))", ""),
        ("(x (a (x (a (0.25 0.75)) (b (1 0)))) (b (0.5)))", ""),
        ("[+[*(xa)(0.25)][* (0.75) [+ (xb)]]]", ""),
        ("[# x' (1 3)]", ""),
        ("(1 3)", "unnormalised"),
        ("[+ (w) (xb)]", "unnormalized dd w (x' (a (1)) (b (2))) enddd"),
        ("(0.25 0.75) x (0.25 0.75)", ""),
        ("(x (a [+ (0.25 0.75)]) // a comment ) \n (b (SAMEx)))", ""),
    ],
)
def test_forms_of_a_cpt(loads, cpt, more):
    assert probability(loads(model(x=cpt, more=more)), "x", x="a", y="p", next_x="b") == 0.75


def test_unnormalised_may_come_last(loads):
    assert probability(loads(model(x="(1 3)") + " unnormalised"), "x", next_x="b") == 0.75


def test_the_boolean_dialect(loads):
    mdp = loads("variables (a b) action go a (b (0.9) (0.2)) b (1.0) endaction reward (a (3) (1)) discount 0")
    assert mdp.variables == {"a": ("true", "false"), "b": ("true", "false")}
    assert probability(mdp, "a", b="false", next_a="false") == 0.8
    assert fm.solve(mdp).value({"a": True, "b": False}) == 3


def test_integer_values_quoted_actions_and_constant_costs(loads):
    mdp = loads(
        '(variables (n 1 0)) action "go on" 0.5 n (n (0 (1 0)) (1 (1 0))) cost (1) endaction '
        "reward (n (0 (7)) (1 (0))) discount 0"
    )
    assert fm.solve(mdp).q_values({"n": "0"}) == {"go on": 5.5}


@pytest.mark.parametrize("declared", ["(o hi lo)", "(o' hi lo)", "(o' hi lo) (x' a b)"])
def test_the_states_of_a_pomdp_can_be_asked_about_whatever_its_observations(loads, declared):
    more = f"(observations {declared}) dd seen (x' (a (ohi)) (b (o' (lo (1))))) enddd"
    more += " dd more [+ (seen)] enddd obsdd z (observe 1 2) enddd"
    mdp = loads(model(y="(SAMEy) observe o (more) endobserve", more=more))
    assert fm.solve(mdp).value({"x": "a", "y": "p"}) == pytest.approx(2)


def test_rounded_rows_and_missing_branches_warn(loads):
    with pytest.warns(fm.ModelWarning, match="action go: a row of y sums to 0.999 and was rescaled"):
        assert probability(loads(model(y="(0.333 0.333 0.333)")), "y") == pytest.approx(1 / 3, rel=1e-15)
    with pytest.warns(fm.ModelWarning, match=r"model.spudd:4:8: a missing branch"):
        assert probability(loads(model(x="(x' (b (1)))")), "x", next_x="a") == 0


@pytest.mark.parametrize(
    ("start", "expected", "equals"),
    [
        ("init [* (x (a (1)) (b (3))) (y (p (0)) (q (2)) (r (2)))]", {"x": "b", "y": "q"}, ["y"]),
        ("belief x (0.5 0.5) y (0.1 0.2 0.7) endbelief", {"x": "a", "y": "r"}, ["x"]),
        ("init (y (p (x (a (.3)) (b (.3)))) (q (x (a (0)) (b (.4)))) (r (0)))", {"x": "b", "y": "q"}, []),
        ("init (1)", {"x": "a", "y": "p"}, ["x", "y"]),
    ],
)
def test_the_likeliest_start(loads, start, expected, equals):
    certificate = fm.solve(loads(model(more=start))).explain().to_dict()
    assert (certificate["state"], certificate["among_equals"]) == (expected, equals)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "1:1: the file is empty"),
        ("hello", "1:1: expected '\\(variables' or 'variables \\(', found 'hello'"),
        (HEAD, "expected an action, found the end of the file"),
        (
            model(x="(x (a (1 0)) (b (0 1))"),
            "5:2: expected another branch of x or '\\)', found 'y' \\(unbalanced .* 4:4",
        ),
        (model(x="(SAMEx))"), "unbalanced brackets"),
        (model(x="(SAMEX)"), "4:5: expected a number or the name of a dd, found 'SAMEX'; did you mean 'SAMEx'"),
        (model(x="(xx (a (1)))"), "expected a variable, found 'xx'; did you mean 'x'"),
        (model(x="(x (c (1)))"), "4:8: expected a value of x, found 'c'; the choices are 'a', 'b'"),
        (model(x="(x (a (1 0)) (a (1 0)))"), "the branch 'a' of x is repeated"),
        (model(x="(0.2 0.3 0.5)"), "expected 2 numbers, one for each value of x', found 3"),
        (model(x="(nan 1)"), "expected a finite number, found 'nan'"),
        (model(x="(0 inf)"), "expected a finite number or '\\)', found 'inf'"),
        (model(x="(1e999 0)"), "expected a finite number, found '1e999'"),
        (model(x="[* (1e300) (1e300)]"), "not finite"),
        (model(x="[- (1) (1)]"), "expected '\\+', '\\*' or '#'"),
        (
            model(x="(y (p (1 0)) (q (0.7 0.7)) (r (1 0)))"),
            "4:2: action go: the probabilities of x do not sum to 1: they sum to 1.4 where y = q",
        ),
        (model(x="(y' (p (1 0)) (q (1 0)) (r (0 0)))"), "action go: the probabilities of x are all zero where y' = r"),
        (model(x="(1.5 -0.5)"), "action go: a probability of x is negative \\(-0.5\\) where x' = b"),
        (model(x="(1 0) x (0 1)"), "action go defines x twice, in different ways"),
        (
            model(x="(y' (p (1 0)) (q (0 1)) (r (0 1)))", y="(x' (a (yp)) (b (yq)))"),
            "action go: .* cycle: .' -> .' -> .'",
        ),
        (HEAD + "action go x (SAMEx) endaction", "action go omits the variable y; .* y \\(SAMEy\\)"),
        (HEAD + ACTION + ACTION, "3:8: 'go' is repeated"),
        ("(variables (x a) (x b))", "'x' is repeated"),
        ("(variables (x a a))", "'a' is repeated"),
        ("(variables (x))", "expected the name of a value of x"),
        (model(tail="discount 1.5"), "7:10: the discount must be from 0 to 1, not 1.5"),
        (model(tail="discount -0.1"), "the discount must be from 0 to 1"),
        (model(tail="discount 1"), "a discount of 1 needs a horizon"),
        (model(tail="discount nan"), "expected a finite number for the discount"),
        (model(tail="horizon 2.5"), "the horizon must be a whole number"),
        (model(tail=""), "expected a discount or a horizon"),
        (model(tail="discount (x (a (0.5)) (b (0.9)))"), "the discount depends on the state"),
        (model(tail="discount 0.5 discount 0.6"), "the discount is given twice"),
        (model(tail="rewrad (1)"), "did you mean 'reward'"),
        (model(tail="reward (xa) discount 0.5"), "the reward tests the next-step variable x'"),
        (model(tail="reward (1 2) discount 0.5"), "a vector can stand only in"),
        (model(y="(SAMEy) cost (SAMEy)"), "the cost of action go tests the next-step variable y'"),
        (
            model(more="(observations (o u v))", tail="reward (o (u (1)) (v (0)))"),
            "the reward tests an observation variable",
        ),
        (model(y="(SAMEy) costobjective (1 2)"), "the costobjective extension"),
        (model(more="IRaction z"), "the IRaction extension"),
        (model(more="init (0)"), "the start gives every state probability zero"),
        ("variables (a) action go a (a (1) (0) (1)) endaction", "a boolean split has a third child"),
        ("(variables (x ab) (xa b)) action go x (xab)", "'xab' is ambiguous"),
    ],
)
def test_refusals_name_the_cause_and_the_place(loads, text, message):
    with pytest.raises(fm.InputError, match=f"model.spudd:.*{message}"):
        loads(text)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace(" ", "\t").strip().encode(),
        lambda text: (text + "// the end").encode(),
        lambda text: ("// gué\n" + text).encode("latin-1"),
        lambda text: text.replace("river", "rivière").encode(),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    path = tmp_path / "my models" / "gué.txt"
    path.parent.mkdir()
    path.write_bytes(saved(FORD.read_text()))
    assert fm.solve(fm.load(path)).value() == pytest.approx(80.109890, abs=1e-6)


def test_columns_count_characters_not_bytes(loads):
    with pytest.raises(fm.ParseError, match=":2:16: expected a value of é"):
        loads("(variables (é à ü))\r\naction a é (é (z (1)))")
