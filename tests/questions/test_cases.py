"""Many cases from a table."""

import csv
import io
import json

import pytest
from conftest import FORD

import factored_mse as fm

CLEAN = "name,place,boots\nZoë,bank,dry\nRenée,river,wet\n"


@pytest.fixture
def cases(ford, tmp_path):
    def cases(data, solution=ford, **options):
        (path := tmp_path / "cases.csv").write_bytes(data.encode() if isinstance(data, str) else data)
        return solution.why_cases(path, **options)

    return cases


def test_each_row_has_the_answer_of_why(cases, ford):
    for row in cases(CLEAN).rows:
        why, q = ford.why(row["state"]).to_dict(), sorted(ford.q_values(row["state"]).values())
        assert (row["action"], row["reason"]) == (why["action"], why["reasons"][0]["text"])
        assert row["lead"] == pytest.approx(q[-1] - q[-2])
    assert [row["action"] for row in cases(CLEAN).rows] == ["walk", "wade"]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=,\nOur cases,,\n,,\n" + CLEAN.replace("\n", ",,\n") + ",,\n",
        CLEAN.replace("bank", ' " Bank "').replace("wet", "WET"),
        CLEAN.replace("wet", "\uff57et"),
    ],
)
def test_a_table_as_spreadsheets_save_it_gives_the_clean_result(cases, saved):
    assert str(cases(saved)) == str(cases(CLEAN))


def test_a_bad_cell_is_named_and_spoils_only_its_row(cases):
    rows = cases("place,boots\nbank,damp\n,dry\nbank,dry,more\nbank,dry\n").rows
    assert [row["action"] for row in rows] == [None, None, None, "walk"]
    assert [row["error"][:45] for row in rows[:3]] == [
        "line 2, column boots: there is no value 'damp",
        "line 3, column place: the cell is empty",
        "line 4 has 3 cells, but the heading has 2",
    ]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", "no row of the table names a variable"),
        ("place,boots\n", "no case below it"),
        ("place,bots\nbank,wet\n", "did you mean 'boots'"),
        ("place,Place\nbank,home\n", "two columns"),
        (b"PK\x03\x04\0\0\0\x01\0", "not text"),
        pytest.param("place\n" + "bank\n" * 10_001, "limit of 10,000", id="rows"),
        pytest.param("x" * 5_000_001, "limit of 5 MB", id="bytes"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused(cases, data, words):
    with pytest.raises(fm.Error, match=words):
        cases(data)


def test_the_steps_left_are_a_column(cases):
    solution = fm.solve(fm.load(FORD, horizon=4))
    rows = cases("place,Steps left\nbank,1.0\nbank,4\nbank,0\nbank,5\n", solution).rows
    assert [row["action"] for row in rows[:3]] == [solution.action(steps_left=left) for left in (1, 4, 0)]
    assert rows[0]["action"] != rows[1]["action"] and rows[3]["error"].startswith("line 5: ")


def test_no_cell_can_become_a_formula(cases):
    labels = ["=1+1", "+A1", "-A1", "@SUM(A1)", "a;=1+1", "a\t=1+1", "-5"]
    written = cases("=who,place\n" + "".join(f'"{label}",bank\n' for label in labels)).to_csv()
    for delimiter in ",;\t":
        cells = {cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row}
        assert {cell[:2] for cell in cells if cell.startswith(tuple("=+-@"))} == {"-5"}


def test_our_own_table_can_be_asked_again(cases):
    assert str(cases(cases(CLEAN).to_csv())) == str(cases(CLEAN))


def test_the_command_prints_only_the_table_and_warns_of_bad_rows(run, cases, tmp_path):
    expected = cases(CLEAN + "Bo,moon,dry\n")
    result = run("why", FORD, "--cases", tmp_path / "cases.csv")
    assert (result.exit_code, result.stdout) == (0, expected.to_csv()) and "line 4, column place" in result.stderr
    assert json.loads(run("why", FORD, "--cases", tmp_path / "cases.csv", "--json").stdout) == expected.to_dict()
    assert run("why", FORD, "--cases", tmp_path / "none.csv").exit_code == 2


def test_a_row_whose_advice_is_the_rival_is_compared_with_the_next_best(cases):
    plain, asked = cases(CLEAN).rows, cases(CLEAN, rival="wade").rows
    assert asked[0]["lead"] == pytest.approx(10.22, abs=0.01) and asked[1] == plain[1]


def test_a_row_that_forbids_the_rival_still_has_its_advice(cases):
    rows = cases("place\nhome\nmile5\n", road := fm.solve(fm.load("example:road")), rival="shortcut").rows
    assert [row["action"] for row in rows] == [road.action({"place": place}) for place in ("home", "mile5")]
