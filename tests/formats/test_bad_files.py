"""A file that is damaged, not text or too large gets a clear refusal."""

import gzip

import pytest
from conftest import FORD

import factored_mse as fm
from factored_mse._formats import files


@pytest.mark.parametrize(
    ("content", "code", "message"),
    [
        (b"", 2, "empty"),
        (FORD.read_bytes()[:500], 2, "unbalanced brackets"),
        (gzip.compress(FORD.read_bytes())[:200], 2, "cut short"),
        (FORD.read_text().encode("utf-16"), 2, "not UTF-8 text"),
        (bytes(range(128, 256)), 2, "not UTF-8 text"),
        (None, 2, "is a directory"),
        (b"(variables (x a)) reward " + b"[+" * 10**6, 3, "nest deeper"),
        (b"(variables (x a)) reward " + b"(x (a " * 10**6, 3, "nest deeper"),
        (b"(" * 10**6, 2, "expected"),
        (b"variables (%b)" % b" ".join(b"x%d" % i for i in range(2001)), 3, "number of variables"),
        (b"(variables (x %b))" % b" ".join(b"v%d" % i for i in range(10001)), 3, "number of values"),
        (
            b"(variables (x a))" + b" ".join(b"action a%d x (1) endaction" % i for i in range(10001)),
            3,
            "number of actions",
        ),
    ],
    ids=range(12),
)
def test_bad_files_get_one_line(run, tmp_path, content, code, message):
    path = tmp_path / "bad"
    path.mkdir() if content is None else path.write_bytes(content)
    result = run("solve", path)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (code, "", 1)
    assert message in result.stderr


def test_a_gzip_bomb_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10**6)
    (path := tmp_path / "bomb").write_bytes(gzip.compress(b" " * 10**7))
    with pytest.raises(fm.LimitError, match="past the limit"):
        fm.load(path)
