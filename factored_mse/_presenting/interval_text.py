"""A simulated figure with its interval, in words and as JSON."""

import math

from .._values.design import Figure
from .advice_json import Json, finite


def rounded(figure: Figure) -> tuple[str, str, str]:
    """To the digits that the interval warrants, with its ends rounded outwards. Mere rounding noise is not shown."""
    value, low, high = figure
    size = max(abs(low), abs(high))
    if high - low <= 1e-8 * size or size < 1e-9:
        return (f"{round(value, 9) + 0.0:.8g}",) * 3
    decimals = 1 - math.floor(math.log10(high - low))
    if figure.sign:  # an end must not be rounded to 0
        decimals = max(decimals, min(-math.floor(math.log10(min(abs(low), abs(high)))), decimals + 3))
    unit = 10.0**-decimals
    places = round(value / unit), math.floor(low / unit + 1e-6), math.ceil(high / unit - 1e-6)
    texts = (f"{end * unit:,.{max(decimals, 0)}f}" if size < 1e12 else f"{end * unit:.8g}" for end in places)
    return next(texts), next(texts), next(texts)


def told(figure: Figure) -> str:
    value, low, high = rounded(figure)
    return value if low == high else f"{value} ({low} to {high})"


def plainly(figure: Figure) -> tuple[str, str, str]:
    """For a sentence, where an exact 0 needs no decimals."""
    value, low, high = (text if number else "0" for text, number in zip(rounded(figure), figure, strict=True))
    return value, low, high


def chance_told(chance: Figure) -> str:
    value, low, high = plainly(Figure(*(100 * end for end in chance)))
    return f"{value}% ({low} to {high})"


def ends(figure: Figure) -> list[float | None]:
    return [finite(figure.low), finite(figure.high)]


def figure_data(figure: Figure, key: str = "value") -> Json:
    return {key: figure.value, "interval": ends(figure)}
