"""A simulated figure with its interval, in words and as JSON."""

import math

from .._values.design import Figure
from .advice_json import Json, finite
from .numbers import significant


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
    """For a sentence. One far end, as a huge cost gives, does not round the value and the other end away."""
    value, low, high = figure
    if figure.sign and max(abs(low), abs(high)) < 1e-9:
        return f"{value:.3g}", f"{low:.3g}", f"{high:.3g}"
    near, texts = max(min(value - low, high - value), abs(value) / 1_000), rounded(figure)
    if 0 < 20 * near < high - low:
        close = rounded(Figure(value, max(low, value - 2 * near), min(high, value + 2 * near)))
        texts = (
            close[0],
            (close if value - low <= 2 * near else texts)[1],
            (close if high - value <= 2 * near else texts)[2],
        )
    if abs(value) > 1e-9 and high - low > 100 * abs(value):
        texts = significant(value), *texts[1:]
    value_text, low_text, high_text = (text if number else "0" for text, number in zip(texts, figure, strict=True))
    return value_text, low_text, high_text


def chance_told(chance: Figure) -> str:
    value, low, high = plainly(Figure(*(100 * end for end in chance)))
    return f"{value}% ({low} to {high})"


def ends(figure: Figure) -> list[float | None]:
    return [finite(figure.low), finite(figure.high)]


def figure_data(figure: Figure, key: str = "value") -> Json:
    return {key: figure.value, "interval": ends(figure)}
