"""Sets of states as conditions that can be read back (docs/reference.md)."""

import re
from collections.abc import Mapping, Sequence

from .._model.names import Names
from .._model.sets import Cube
from .._policies.tables import OTHERWISE

_PLAIN = re.compile(r"[\w.+-]+(\([\w.,+-]*\))?")


def condition(names: Names, cubes: Sequence[Cube], joint: str = " & ") -> str:
    if not all(cubes):
        return OTHERWISE
    texts = [joint.join(_test(names, x, values) for x, values in sorted(cube.items())) for cube in cubes]
    return " | ".join(
        f"({text})" if cubes[1:] and len(cube) > 1 else text for cube, text in zip(cubes, texts, strict=True)
    )


def assignments(names: Names, state: Mapping[int, int]) -> str:
    """As --state takes them."""
    return ",".join(f"{_name(names.variables[x])}={_name(names.values[x][v])}" for x, v in state.items())


def _test(names: Names, x: int, values: Sequence[int]) -> str:
    variable, members = _name(names.variables[x]), set(values)
    others = [v for v in range(names.arities[x]) if v not in members]
    if len(values) == 1 or len(others) == 1:
        sign, v = ("=", values[0]) if len(values) == 1 else ("!=", others[0])
        return f"{variable} {sign} {_name(names.values[x][v])}"
    negated = 0 < len(others) < len(values)
    listed = f"{variable} in ({', '.join(_name(names.values[x][v]) for v in (others if negated else values))})"
    return f"~({listed})" if negated else listed


def _name(name: str) -> str:
    plain = _PLAIN.fullmatch(name) and name not in ("in", "and", "or")
    return name if plain else '"{}"'.format(name.replace('"', '""'))
