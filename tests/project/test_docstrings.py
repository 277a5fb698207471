"""The reference is made from the docstrings, so each public name has one, and its examples run."""

import doctest
import inspect
import re

import pytest

import factored_mse as fm


def public():
    for name in fm.__all__:
        yield name, (thing := getattr(fm, name))
        for owner in thing.__mro__ if isinstance(thing, type) else ():
            if owner.__module__.startswith("factored_mse") and not issubclass(owner, tuple):
                yield from ((f"{name}.{n}", getattr(thing, n)) for n in vars(owner) if not n.startswith("_"))


PUBLIC = dict(public())


@pytest.mark.parametrize("name", PUBLIC)
def test_it_has_a_docstring_that_names_each_argument(name):
    thing = PUBLIC[name]
    assert thing.__doc__
    for argument in inspect.signature(thing).parameters if inspect.isfunction(thing) else ():
        borrowed = re.search(r"arguments are as for `", thing.__doc__)
        assert argument == "self" or borrowed or re.search(rf"`{argument}`|^ +{argument}:", thing.__doc__, re.M), (
            argument
        )


@pytest.mark.parametrize("name", [name for name, thing in PUBLIC.items() if ">>>" in (thing.__doc__ or "")])
def test_its_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {"fm": fm}, name, None, None)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted and not result.failed
