"""The terminal, Ctrl-C, the file system and the container that a run finds itself in."""

import os
import stat
import subprocess
import sys

import pytest
from conftest import FORD, ROOT

import factored_mse as fm
from factored_mse import _limits
from factored_mse._model import sets
from factored_mse._model.names import Names

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, modes and file names")


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | environment, cwd=ROOT, check=False)


def test_a_name_that_stdout_cannot_encode_is_escaped(tmp_path):
    path = tmp_path / "ford.spudd"
    path.write_text(FORD.read_text().replace("walk", "歩é"), encoding="utf-8")
    done = python("-m", "factored_mse", "why", path, PYTHONIOENCODING="cp1252")
    assert (done.returncode, done.stderr) == (0, b"")
    assert "\\u6b69é" in done.stdout.decode("cp1252")


INTERRUPTING = """
import os, signal, sys

class Finder:
    def find_spec(self, name, path, target=None):
        if name == os.environ["INTERRUPT_AT"]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt as error:
                raise ImportError("initialization failed") from error

signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Finder())
"""


@posix
@pytest.mark.parametrize(
    ("script", "module"), [(True, "numpy"), (False, "factored_mse._kernel"), (True, "click"), (False, "psutil")]
)
def test_ctrl_c_during_the_imports(tmp_path, script, module):
    (tmp_path / "sitecustomize.py").write_text(INTERRUPTING)
    (tmp_path / "factored-mse").write_text("from factored_mse._cli import main\nmain()")
    command = [tmp_path / "factored-mse"] if script else ["-m", "factored_mse"]
    done = python(*command, "info", FORD, PYTHONPATH=str(tmp_path), INTERRUPT_AT=module)
    assert (done.returncode, done.stdout, done.stderr) == (130, b"", b"error: interrupted\n")


def test_importing_the_package_leaves_ctrl_c_alone():
    code = "from signal import *; signal(2, default_int_handler); import factored_mse; print(getsignal(2).__name__)"
    assert python("-c", code).stdout.strip() == b"default_int_handler"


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


@pytest.mark.parametrize(
    ("count", "words"),
    [
        (1.01e6, "1,010,000"),
        (2**64, "18,446,744,073,709,551,616"),
        (1e40, "about 10^40"),
        (float("inf"), "over 10^308"),
    ],
)
def test_refusals_count_in_whole_numbers(count, words):
    with pytest.raises(fm.LimitError) as caught:
        _limits.require_within(count, 10, "it")
    assert str(caught.value) == f"it is {words}, past the limit of 10"


def still(*arities):
    model = fm.Builder(discount=0.5)
    for x, arity in enumerate(arities):
        model.variable(f"x{x}", range(arity))
    model.action("stay")
    return model.build()


def test_too_many_states_to_list():
    with pytest.raises(fm.LimitError, match="is 1,010,000, past"):
        still(101, 100, 100).list_states("x0 >= 0")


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


@posix
@pytest.mark.parametrize("command", [["convert", FORD], ["solve", FORD, "--save"]])
def test_a_failed_write_leaves_only_what_was_there(tmp_path, command):
    (path := tmp_path / "out").write_text("old")
    code = "from factored_mse._cli import main; from resource import *; setrlimit(RLIMIT_FSIZE, (99, 99)); main()"
    done = python("-B", "-c", code, *command, path)
    assert done.returncode == 2 and done.stderr.decode() == f"error: {path}: cannot write it: file too large\n"
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/", {"memory.max": 7}, 7),
        ("0::/a/b:c", {"a/b:c/memory.max": 5, "a/memory.max": "max"}, 5),
        ("0::/a/b", {"a/b/memory.max": 9, "a/memory.max": 6, "other/memory.max": 1}, 6),
        ("5:cpu:/x\n4:memory:/slurm/job\n0::/", {"memory/slurm/memory.limit_in_bytes": 4}, 4),
        ("4:memory,cpu:/docker/unseen", {"memory/memory.limit_in_bytes": 3}, 3),
        ("0::/a", {"a/memory.max": "max"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_memory_limit_is_found(tmp_path, groups, files, least):
    assert min(_limits._memory_limits(with_cgroups(tmp_path, groups, files)), default=None) == least


@pytest.mark.parametrize(
    ("groups", "files", "least"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000", "other/cpu.max": "1 1"}, 3),
        ("0::/a/b", {"a/b/cpu.max": "5000 100000", "a/cpu.max": "400000 100000"}, 1),
        ("3:cpuset:/x\n2:cpu:/job", {"cpu/job/cpu.cfs_quota_us": 200, "cpu/job/cpu.cfs_period_us": 50}, 4),
        ("2:cpu,cpuacct:/unseen", {"cpu,cpuacct/cpu.cfs_quota_us": 150, "cpu,cpuacct/cpu.cfs_period_us": 100}, 2),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000}, None),
        ("0::/", {"cpu.max": "5 0"}, None),
        (None, {}, None),
    ],
)
def test_a_containers_cpu_quota_is_found(tmp_path, groups, files, least):
    assert min(_limits._cpu_quotas(with_cgroups(tmp_path, groups, files)), default=None) == least


def test_the_cpu_quota_bounds_only_the_default_number_of_threads(monkeypatch):
    monkeypatch.setattr(_limits, "_cpu_quota", lambda: 1)
    assert _limits.current_threads() == 1
    with _limits.watching(threads=3):
        assert _limits.current_threads() == 3


def with_cgroups(root, groups, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n")
    return root


@pytest.mark.parametrize("export", ["to_spudd", "to_arrays"])
def test_exports_take_limits(export):
    export = getattr(still(30, 30), export)
    with pytest.raises(fm.TimeLimitError):
        export(time_limit=1e-9)
    with pytest.raises(fm.MemoryLimitError):
        export(max_memory=1000)
    assert len(export(time_limit=600, max_memory="1GB")) > 0


@pytest.mark.parametrize(("engine", "pairs"), [("cudd", 17), ("autoref", 12)])
def test_sets_of_states_are_inside_the_memory_limit(monkeypatch, engine, pairs):
    module = pytest.importorskip(f"dd.{engine}")
    if engine == "autoref":
        monkeypatch.setattr(sets, "new_bdd_manager", module.BDD)
    states = sets.StateSets(Names(tuple(f"x{x}" for x in range(2 * pairs)), (("a", "b"),) * 2 * pairs, ("stay",)))

    def far_apart():
        with states.lock:
            members = states.bdd.true
            for x in range(pairs):
                members &= states.span(x, 0) | states.span(x + pairs, 0)
            return members.count(2 * pairs)

    with pytest.raises(fm.MemoryLimitError, match="limit of 1 MB"), _limits.watching("1MB"):
        far_apart()
    with _limits.watching("1GB") as watch:
        assert far_apart() == 3**pairs
    assert engine == "autoref" or watch.budget.used > 32 * 2**pairs
