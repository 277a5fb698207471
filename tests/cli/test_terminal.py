"""Names reach the terminal escaped, where it could not show them or would obey them."""

import pytest
from conftest import FORD
from processes import posix, python

import factored_mse as fm


@pytest.mark.slow
def test_a_name_that_stdout_cannot_encode_is_escaped(tmp_path):
    path = tmp_path / "ford.spudd"
    path.write_text(FORD.read_text().replace("walk", "歩é"), encoding="utf-8")
    done = python("-m", "factored_mse", "why", path, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "\\u6b69é" in done.stdout.decode("cp1252")


@posix
def test_file_names_send_no_codes_to_the_terminal(run, tmp_path):
    name = "\x1b]0;title\x07\x9b\r\u202eé"
    (tmp_path / name).write_text("(variables")
    for arguments in (
        ["info", name],
        ["info", tmp_path / name],
        ["info", FORD, name],
        ["why", FORD, "--phrases", name],
        ["convert", FORD, tmp_path / "missing" / name],
    ):
        result = run(*arguments)
        assert result.exit_code == 2 and r"\x1b]0;title\x07\x9b\r\u202eé" in result.stderr
    with pytest.raises(fm.InputError) as caught:
        fm.load(name)
    assert str(caught.value).isprintable()
