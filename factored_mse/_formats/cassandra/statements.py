"""The statements that begin with T, O and R."""

import math

import numpy as np

from ..._limits import progress
from .entries import EVERY, EntryList
from .header import KEYWORDS, Header, NameList
from .tokens import TokenList

_WORDS_BETWEEN_REPORTS = 50_000
_ABBREVIATES = {
    "uniform": "a row or a matrix of T or O",
    "identity": "a matrix of T",
    "reset": "a row of T",
}


def tables_of(tokens: TokenList, header: Header) -> dict[str, EntryList]:
    """T[a, s, s'], O[a, s', o] and R[a, s, s', o]. In an MDP there is no O, and R's last axis has one place."""
    actions, states, observations = header.actions, header.states, header.observations
    axes: dict[str, tuple[NameList, ...]] = {"T": (actions, states, states)}
    axes["R"] = actions, states, states, observations
    if observations.size:
        axes["O"] = actions, states, observations
    tables = {letter: EntryList(*(axis.size or 1 for axis in own)) for letter, own in axes.items()}
    words, position, report_at = tokens.words, header.end, 0
    while letter := words[position]:
        if position >= report_at:
            progress(f"reading {tokens.source}", position / tokens.end)
            report_at = position + _WORDS_BETWEEN_REPORTS
        if letter not in tables:
            _refuse(tokens, position)
        table, indices, first = tables[letter], [], position + 1
        for axis in axes[letter]:
            if words[first] != ":":
                break
            index = axis.known.get(words[first + 1])
            indices.append(axis.number(first + 1) if index is None else index)
            first += 2
        if not indices:
            tokens.expected(first, "':'")
        stop = tokens.next_statement(first)
        if words[first] in _ABBREVIATES:
            _abbreviation(tokens, header, table, indices, position, range(first, stop))
        elif shape := table.shape[len(indices) :]:
            block = np.reshape(tokens.numbers(first, stop, math.prod(shape), probabilities=letter != "R"), shape)
            table.put_block(indices, block.nonzero(), block[block != 0], position)
        else:
            table.put(indices, tokens.numbers(first, stop, 1, probabilities=letter != "R")[0], position)
        position = stop
    return tables


def _refuse(tokens: TokenList, position: int) -> None:
    word = tokens.words[position]
    if word == "O":
        tokens.fail(position, "found 'O', but the file declares no observations")
    tokens.expected(position, "'T', 'O' or 'R'", ", which must come before them all" if word in KEYWORDS else "")


def _abbreviation(
    tokens: TokenList, header: Header, table: EntryList, indices: list[int], position: int, span: range
) -> None:
    letter, word, lacking = tokens.words[position], tokens.words[span.start], len(table.shape) - len(indices)
    if word == "uniform" and letter != "R" and lacking:
        table.put(indices + [EVERY] * lacking, 1 / table.shape[-1], position)
    elif (word, letter, lacking) == ("identity", "T", 2):
        table.put_block(indices, [np.arange(header.states.size)] * 2, np.ones(header.states.size), position)
    elif (word, letter, lacking) == ("reset", "T", 1):
        table.put_block(indices, header.start.nonzero(), header.start[header.start != 0], position)
    else:
        tokens.expected(span.start, "numbers" if lacking else "a number", f", which stands for {_ABBREVIATES[word]}")
    if len(span) != 1:
        tokens.expected(span.start + 1, "'T', 'O' or 'R'")
