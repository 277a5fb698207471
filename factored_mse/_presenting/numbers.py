"""Numbers as people read them."""

import math
from collections.abc import Sequence


def number(x: float, decimals: int = 2) -> str:
    """To `decimals` places, or to as many significant digits where that shows more. No trailing zeros."""
    if 1e4 <= abs(x) < 1e12:  # the digits before the point take the place of some decimals
        whole, _, fraction = f"{x:,.{max(decimals + 2 - math.floor(math.log10(abs(x))), 0)}f}".partition(".")
        return f"{whole}.{fraction.rstrip('0')}".rstrip(".")
    if 1 <= abs(x) < 1e12:
        return f"{x:.{decimals}f}".rstrip("0").rstrip(".")
    if x == 0:
        return "0"
    if not 1e-4 <= abs(x) < 1e12:
        return f"{x:.{decimals + 1}g}"
    text = f"{x:.{max(decimals, decimals - 1 - math.floor(math.log10(abs(x))))}f}"
    return text.rstrip("0").rstrip(".")


def significant(x: float) -> str:
    """To three significant digits, or two below 1."""
    rounded = float(f"{x:.{3 if abs(x) >= 1 else 2}g}")
    return f"{rounded:,.0f}" if 1000 <= abs(rounded) < 1e12 else f"{rounded:g}"


def percent(probability: float, beside: float | None = None) -> str:
    """Only what is certain reads 100% or 0%, and a chance never reads the same as one that it stands beside."""
    for decimals in range(12):
        text = f"{probability:.{decimals}%}"
        misleads = float(text[:-1]) in (0, 100) and 1e-12 < probability < 1 - 1e-12
        if not misleads and (beside is None or abs(probability - beside) < 1e-12 or text != f"{beside:.{decimals}%}"):
            break
    return text


def percents(*chances: float) -> list[str]:
    """To a tenth of a percent, or finer if that is needed to tell the first two apart, or one from 0 or 100."""
    gap = 100 * abs(chances[0] - chances[1]) if chances[1:] else 0
    decimals = max(1, math.ceil(-math.log10(gap / 3))) if gap > 1e-4 * max(chances) else 1

    def told(chance: float) -> str:
        if 1e-12 < 1 - chance < 0.999e-5:
            return "over 99.999%"
        own = max(decimals, math.ceil(-math.log10(100 * (1 - chance)))) if chance < 1 - 1e-12 else decimals
        if 0 < chance < 0.01:
            own = max(own, 1 - math.floor(math.log10(100 * chance)))
        return f"{_fixed(100 * chance, own)}%"

    return list(map(told, chances))


def apart(x: float, y: float) -> tuple[str, str]:
    """With two significant digits, or as many more as show about how far apart they are."""
    sizes = [size for size in (max(abs(x), abs(y)) / 10, abs(x - y) / 4) if size]
    decimals = max((math.ceil(-math.log10(size) - 1e-9) for size in sizes), default=0)
    return _fixed(x, decimals), _fixed(y, decimals)


def _fixed(x: float, decimals: int) -> str:
    """Trailing zeros stay unless the figure is exact. Only 0 reads as 0."""
    if abs(x) >= 1e12 or decimals > 9 or not round(x, max(decimals, 0)):
        return f"{x:.12g}" if abs(x) >= 1 else significant(x + 0.0)
    whole, _, fraction = (text := f"{x:,.{max(decimals, 0)}f}").partition(".")
    is_exact = math.isclose(round(x, max(decimals, 0)), x, rel_tol=1e-8)
    return f"{whole}.{fraction.rstrip('0')}".rstrip(".") if is_exact else text


def decimals_apart(x: float, y: float) -> int:
    """Enough decimals to show that two numbers differ."""
    return next((decimals for decimals in range(2, 26) if number(x, decimals) != number(y, decimals)), 2)


def leaf(x: float) -> str:
    return f"{x + 0.0:.10g}"


def at_most(x: float) -> str:
    """Rounded up, so that the claim stays true."""
    if x <= 0:
        return "0"
    unit = 10.0 ** (math.floor(math.log10(x)) - 2)
    return f"{math.ceil(x / unit) * unit:.3g}"


def at_least(x: float) -> str:
    """Rounded down, likewise."""
    if x <= 0:
        return "0"
    unit = 10.0 ** (math.floor(math.log10(x)) - 2)
    return f"{math.floor(x / unit) * unit:.3g}"


def times(frequency: float, decimals: int = 2) -> str:
    text = number(frequency, decimals)
    return f"{'1.00' if text == '1' else text} times"


def share(x: float) -> str:
    return "<1%" if 0 < x < 0.005 else f"{x:.0%}"


def with_unit(amount: str, unit: str | None) -> str:
    """The unit is a plural."""
    return amount if unit is None else f"{'1.0' if amount == '1' else amount} {unit}"


def count(n: float, noun: str) -> str:
    amount = f"{n:,.0f}" if n < 10**15 else f"about 10^{math.log10(n):.0f}" if n < math.inf else "over 10^308"
    return f"{amount} {noun}{'' if n == 1 else 'es' if noun.endswith('s') else 's'}"


def listed(items: Sequence[str], word: str = "and", most: int = 6) -> str:
    if len(items) > most:
        return f"{', '.join(items[: most - 1])} {word} {len(items) - most + 1} others"
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)


def table(rows: Sequence[Sequence[str]], left: int = 1, indent: str = "  ") -> list[str]:
    """Aligned columns: the first `left` to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = indent + "  ".join(f"%{'-' * (i < left)}{width}s" for i, width in enumerate(widths))
    return [(layout % tuple(row)).rstrip() for row in rows]
