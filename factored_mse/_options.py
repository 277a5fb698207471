"""Checks on the options that users pass."""

import math
import numbers

import numpy as np

from ._errors import InputError, quoted
from ._limits import require_within


def whole(value: object, name: str, least: int, most: float = math.inf) -> int:
    value = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        limits = f"{least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise InputError(f"{name} must be a whole number, {limits}, not {quoted(value)}")
    return int(value)


def limited(value: object, name: str, least: int, limit: int) -> int:
    """A whole number that only our own limit bounds from above."""
    require_within(number := whole(value, name, least), limit, name)
    return number


def positive(value: object, name: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a positive number, not {quoted(value)}")
    return float(value)


def probability(given: object, name: str) -> float:
    if not isinstance(given, numbers.Real) or not 0 < float(given) < 1:
        raise InputError(f"{name} must be a number between 0 and 1, such as 0.95, not {quoted(given)}")
    return float(given)
