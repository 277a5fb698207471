"""Writing a file keeps its mode, and a failed write leaves what was there."""

import stat

import pytest
from conftest import FORD
from processes import posix, python

import factored_mse as fm


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_overwriting_keeps_the_mode(ford, tmp_path, mode):
    path = tmp_path / "out"
    for write in (ford.save, ford.mdp.to_spudd):
        path.unlink(missing_ok=True)
        path.write_text("old")
        path.chmod(mode)
        write(path)
        assert stat.S_IMODE(path.stat().st_mode) == mode and fm.load(path).actions == ford.mdp.actions


@posix
def test_a_new_file_has_the_usual_mode(ford, tmp_path):
    (tmp_path / "usual").write_text("")
    ford.save(tmp_path / "new")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "usual").stat().st_mode


@pytest.mark.slow
@posix
@pytest.mark.parametrize("command", [["convert", FORD], ["solve", FORD, "--save"]])
def test_a_failed_write_leaves_only_what_was_there(tmp_path, command):
    (path := tmp_path / "out").write_text("old")
    code = "from factored_mse._cli import main; from resource import *; setrlimit(RLIMIT_FSIZE, (99, 99)); main()"
    done = python("-B", "-c", code, *command, path)
    assert done.returncode == 2 and done.stderr.decode() == f"error: {path}: cannot write it: file too large\n"
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"
