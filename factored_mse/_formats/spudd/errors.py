"""The wording of SPUDD syntax errors: the place, what was expected and what was found."""

from collections.abc import Iterable

from ..._errors import ScanError, quoted, suggestion
from ..._limits import MAX_NESTING
from ..._model.names import Names

_EXPECTED = {
    "diagram": "expected '(' or '[' to open a diagram",
    "head": "expected a variable, a number or the name of a dd",
    "close": "expected ')'",
    "close operation": "expected another operand or ']'",
    "branch": "expected another branch of {variable} or ')'",
    "operator": "expected '+', '*' or '#' after '['",
    "number": "expected a finite number or ')'",
    "end": "expected the end of the observation section",
    "third child": "a boolean split has a third child: expected ')' after the two children of {variable}",
}
_STATED = {
    "repeated branch": "the branch {found} of {variable} is repeated",
    "observation": "{found} is an observation variable or depends on one, and only observations may test those",
    "ambiguous": "{found} is ambiguous: more than one variable and value join into this name",
    "finite": "this diagram has a leaf that is not finite",
    "nesting": f"brackets nest deeper than the limit of {MAX_NESTING:,}",
}


def place(text: str, offset: int) -> str:
    """`line:column` of a byte offset, both counted from 1."""
    before = text[:offset].encode()[:offset].decode(errors="ignore").replace("\r\n", "\n").replace("\r", "\n")
    return f"{before.count(chr(10)) + 1}:{len(before) - before.rfind(chr(10))}"


def described(token: str) -> str:
    if "\ufffd" in token:
        return "bytes that are not UTF-8 text"
    return quoted(token) if token else "the end of the file"


def wording(error: ScanError, names: Names, dds: Iterable[str]) -> str:
    kind, found = error.kind, described(error.found)
    variable = names.of_diagram_variable(error.variable) if error.variable >= 0 else ""
    values = names.values[error.variable % len(names.variables)] if variable else ()
    if kind in _EXPECTED:
        return f"{_EXPECTED[kind].format(variable=variable)}, found {found}"
    if kind in _STATED:
        return _STATED[kind].format(found=found, variable=variable)
    if kind == "vector length":
        return f"expected {len(values)} numbers, one for each value of {variable}, found {error.found}"
    if kind == "no vector":
        return f"expected one number, found {error.found}: a vector can stand only in the CPT or belief of a variable"
    if kind == "value":
        return f"expected a value of {variable}, found {found}{suggestion(error.found, values)}"
    if kind == "variable":
        return f"expected a variable, found {found}{suggestion(error.found.rstrip(chr(39)), names.variables)}"
    if error.found.lower().lstrip("+-") in ("nan", "inf", "infinity") or error.found.lstrip("+-.")[:1].isdigit():
        return f"expected a finite number, found {found}"
    built_in = [f"SAME{x}" for x in names.variables]
    built_in += [x + value for x, values in zip(names.variables, names.values, strict=True) for value in values[:100]]
    return f"expected a number or the name of a dd, found {found}{suggestion(error.found, [*dds, *built_in])}"
