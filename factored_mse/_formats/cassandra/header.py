"""What comes before the first T, O or R: the discount, the names and the start."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..._diagrams import Floats
from ..._errors import blaming, quoted, suggestion
from ..._limits import MAX_ACTIONS, MAX_ARRAY_STATES, held_by, require_within
from ..._model.names import NUMBER, printable
from ..._model.timing import Timing
from ..row_sums import check_sum
from .entries import EVERY, MAX_PROBABILITIES
from .tokens import TokenList

KEYWORDS = ("discount", "values", "states", "actions", "observations", "start")

_WHOLE = re.compile(r"[0-9]{1,30}")
_BYTES_A_NAME = 200


class NameList:
    """The states, the actions or the observations."""

    def __init__(self, tokens: TokenList, what: str, size: int, given: dict[str, int]) -> None:
        held_by(self, _BYTES_A_NAME * size)
        self._tokens, self._what, self._given, self.size = tokens, what, tuple(given), size
        self.known = {**given, "*": EVERY}
        """The number of each word that has been met."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self._given or tuple(map(str, range(self.size)))

    def name(self, number: int) -> str:
        return self._given[number] if self._given else str(number)

    def number(self, position: int) -> int:
        """Of the word there, which is a name, a place in the list, or a star."""
        if (word := self._tokens.words[position]) not in self.known:
            if not self.size:
                self._tokens.expected(position, "'*'", ": the file declares no observations")
            if not _WHOLE.fullmatch(word) or int(word) >= self.size:
                by_name = self._given and not NUMBER.fullmatch(word)
                hint = suggestion(word, self._given) if by_name else f"; they are numbered from 0 to {self.size - 1}"
                self._tokens.expected(position, f"one of the {self._what}", hint)
            self.known[word] = int(word)
        return self.known[word]


@dataclass(frozen=True)
class Header:
    timing: Timing
    is_cost: bool
    states: NameList
    actions: NameList
    observations: NameList
    """An MDP has none."""
    start: Floats
    end: int
    """The position of the first word after it."""


def header_of(tokens: TokenList, discount: float | None, horizon: int | None, ends: bool, notes: list[str]) -> Header:
    spans, end = _spans(tokens)
    is_cost = _is_cost(tokens, spans.get("values"))
    for keyword in ("states", "actions"):
        if keyword not in spans:
            tokens.expected(end, f"'{keyword}:'")
    if "discount" not in spans and discount is None and horizon is None and not ends:
        tokens.expected(end, "'discount:'")
    own = 1.0
    if (span := spans.get("discount")) is not None:
        (own,) = tokens.numbers(span.start, span.stop, 1, probabilities=False)
    with blaming(tokens.at(span.start) if span and discount is None else tokens.source):
        timing = Timing.checked(own if discount is None else discount, horizon, ends=ends)
    states = _name_list(tokens, spans, "states", MAX_ARRAY_STATES)
    actions = _name_list(tokens, spans, "actions", MAX_ACTIONS)
    observations = _name_list(tokens, spans, "observations", MAX_ARRAY_STATES)
    rows = states.size * actions.size
    require_within(rows, MAX_PROBABILITIES, f"{tokens.source}: the number of states times that of actions")
    require_within(rows * states.size * observations.size, 2**62, f"{tokens.source}: the number of places in R")
    start = _start(tokens, spans.get("start"), states, notes)
    return Header(timing, is_cost, states, actions, observations, start, end)


def _spans(tokens: TokenList) -> tuple[dict[str, range], int]:
    """The positions of the words after each keyword's colon, and where the last of them end."""
    words, position, spans = tokens.words, 0, dict[str, range]()
    while (keyword := words[position]) not in ("T", "O", "R", ""):
        if keyword not in KEYWORDS:
            tokens.expected(position, "a keyword such as 'states' or 'T'", suggestion(keyword, KEYWORDS))
        if keyword in spans:
            tokens.fail(position, f"{quoted(keyword)} is given twice")
        colon = position + 1 + (keyword == "start" and words[position + 1] in ("include", "exclude"))
        if words[colon] != ":":
            tokens.expected(colon, "':'")
        spans[keyword] = range(colon + 1, position := tokens.next_statement(colon + 1))
    return spans, position


def _is_cost(tokens: TokenList, span: range | None) -> bool:
    if span is None:
        return False
    if tokens.words[span.start] not in ("reward", "cost"):
        tokens.expected(span.start, "'reward' or 'cost'")
    if span[1:]:
        tokens.expected(span[1], "a keyword and its colon")
    return tokens.words[span.start] == "cost"


def _name_list(tokens: TokenList, spans: dict[str, range], what: str, most: int) -> NameList:
    if (span := spans.get(what)) is None:
        return NameList(tokens, what, 0, {})
    first, subject = tokens.words[span.start], f"{tokens.source}: the number of {what}"
    if not span or (len(span) == 1 and NUMBER.fullmatch(first)):
        if not span or not _WHOLE.fullmatch(first) or not int(first):
            tokens.expected(span.start, f"the names of the {what}, or how many there are")
        require_within(int(first), most, subject)
        return NameList(tokens, what, int(first), {})
    require_within(len(span), most, subject)
    given: dict[str, int] = {}
    for position in span:
        if (name := tokens.words[position]) == "*" or "\ufffd" in name or not printable(name):
            tokens.expected(position, "a name")
        if name in given:
            tokens.fail(position, f"{quoted(name)} is repeated: it is already one of the {what}")
        given[name] = len(given)
    return NameList(tokens, what, len(given), given)


def _start(tokens: TokenList, span: range | None, states: NameList, notes: list[str]) -> Floats:
    if span is None:
        return np.full(states.size, 1 / states.size)
    form, first = tokens.words[span.start - 2], tokens.words[span.start]
    if not span:
        tokens.expected(span.start, "a state" if form != "start" else "probabilities, a state or 'uniform'")
    if form == "start" and len(span) == 1 and first == "uniform":
        return _start(tokens, None, states, notes)
    is_place = _WHOLE.fullmatch(first) and (states.size > 1 or first == "0")
    if form == "start" and NUMBER.fullmatch(first) and (span[1:] or not is_place):
        weights = np.array(tokens.numbers(span.start, span.stop, states.size, probabilities=True))
        check_sum(sum(weights.tolist()), lambda: f"{tokens.at(span.start)}: the probabilities of the start", notes)
    else:
        listed = np.zeros(states.size, dtype=bool)
        for number in map(states.number, span):
            listed[slice(None) if number == EVERY else number] = True
        weights = (listed != (form == "exclude")).astype(float)
        if not weights.any():
            tokens.fail(span.start, "the start excludes every state")
    return np.asarray(weights / weights.sum())
