"""Choosing features by what they explain of the Bellman residual (Parr et al., ICML 2007; Geramifard et al., UAI 2013).

A candidate is a feature and one more literal. All are scored roughly, as splits of a regression tree are. The best are
then added one at a time, each by how far it lowers the squared residual beside all the others. A feature that later
ones have made idle is dropped.
"""

from collections.abc import Callable

import numpy as np

from .._diagrams import Floats, number_rows
from .._diagrams.bit_rows import overlaps, rough_totals, totals
from .._limits import checkpoint, reserving
from .features import Feature
from .regression import Regression

_SHORTLIST, _SPLITS_OF_A_PARENT, _MOST_LITERALS = 3, 3, 320
_HALF_PRICE, _LARGEST = 60, 400
"""The size of a diagram that must explain twice as much as a tiny one, and the size of one that is never taken."""
_EXACT = 1e-11
"""The share of the targets' variance that is left to rounding."""


def grown(regression: Regression, targets: Floats, more: int, evidence: float) -> list[Feature]:
    """With up to so many more. Each lowers the squared residual by `evidence` times its mean at one state."""
    sample = regression.sample
    residuals, _ = regression.residuals(targets)
    least = _least_gain(targets, residuals, evidence)
    if (residuals**2).sum() <= least or more <= 0 or not len(sample.varying):
        return regression.features
    candidates = _shortlist(regression, residuals, _SHORTLIST * more)
    prices = sample.conjunctions.sizes(candidates)
    candidates = [feature for feature, size in zip(candidates, prices, strict=True) if size <= _LARGEST]
    if not candidates:
        return regression.features
    prices, bits = 1 + prices[prices <= _LARGEST] / _HALF_PRICE, sample.bits(candidates)
    with reserving(16 * len(bits) * (len(bits) + len(regression.bits))):
        counts = sample.counts(bits)
        explained = regression.whitened(regression.covariances(bits, counts).T)
        novel = overlaps(bits, bits) - np.outer(counts, counts / sample.size) - explained.T @ explained
        novel[np.diag_indices_from(novel)] += regression.ridge
        agreement = np.stack([totals(bits, column) for column in residuals.T], axis=1)

        def best(gains: Floats) -> int | None:
            return pick if gains[pick := int((gains / prices).argmax())] > least else None

        return regression.features + [candidates[c] for c in _pivots(novel, agreement, best, more)]


def pruned(regression: Regression, targets: Floats, most: int, evidence: float) -> list[Feature]:
    """Without up to so many, whose loss raises the squared residual least. Features of one literal stay."""
    if not regression.features or most <= 0:
        return regression.features
    residuals, weights = regression.residuals(targets)
    least = _least_gain(targets, residuals, evidence)
    prices = 1 + regression.sample.conjunctions.sizes(regression.features) / _HALF_PRICE
    may_go = np.array([len(feature) > 1 for feature in regression.features])

    def idlest(losses: Floats) -> int | None:
        losses = np.where(may_go & (losses >= 0), losses / prices, np.inf)
        return pick if losses[pick := int(losses.argmin())] < least else None

    with reserving(24 * len(prices) ** 2):
        dropped = set(_pivots(regression.inverse(), weights, idlest, most))
    return [feature for j, feature in enumerate(regression.features) if j not in dropped]


def is_exact(regression: Regression, targets: Floats) -> bool:
    return bool((regression.residuals(targets)[0] ** 2).sum() <= 1_000 * _EXACT * (targets**2).sum())


def _least_gain(targets: Floats, residuals: Floats, evidence: float) -> float:
    return float(max(evidence * (residuals**2).sum() / len(residuals), _EXACT * (targets**2).sum()))


def _pivots(matrix: Floats, sides: Floats, choose: Callable[[Floats], int | None], most: int) -> list[int]:
    """Cholesky's elimination, in an order that is chosen from each row's |sides|^2 / diagonal, or -1 once it is used.

    On covariances and a residual's agreement with each feature, that is the gain from adding the feature. On their
    inverse and the weights, it is the loss from dropping it.
    """
    diagonal, sides, picked = matrix.diagonal().copy(), sides.copy(), list[int]()
    columns, is_left, floor = np.zeros((most, len(matrix))), np.ones(len(matrix), bool), 1e-10 * diagonal
    while len(picked) < most:
        checkpoint()
        is_left &= diagonal > floor
        scores = np.divide((sides**2).sum(axis=1), diagonal, out=np.full(len(matrix), -1.0), where=is_left)
        if (pick := choose(scores)) is None:
            break
        earlier, root = columns[: len(picked)], np.sqrt(diagonal[pick])
        columns[len(picked)] = column = (matrix[pick] - earlier[:, pick] @ earlier) / root
        sides -= np.outer(column, sides[pick] / root)
        diagonal -= column**2
        is_left[pick] = False
        picked.append(pick)
    return picked


def _shortlist(regression: Regression, residuals: Floats, most: int) -> list[Feature]:
    """The best splits of a feature, or of its other half, by a literal. Of the two sides, the rarer is offered."""
    sample, features = regression.sample, regression.features
    literals = _most_telling(regression, residuals)
    parents = [Feature(), *features, *((*feature[:-1], feature[-1] ^ 1) for feature in features)]
    parent_bits, literal_bits = sample.bits(parents), sample.literals[literals]
    whole, inside = sample.counts(parent_bits)[:, None], overlaps(parent_bits, literal_bits)
    holds = sample.unpacked(literal_bits).T
    gains, spread = np.zeros(inside.shape), inside * (whole - inside) / whole.clip(min=1)
    with reserving(16 * holds.size + 40 * gains.size):
        for residual in (residuals[:, :2] / np.abs(residuals).max()).T:
            sums = rough_totals(parent_bits, holds * residual.astype(np.float32)[:, None])
            gains += (sums - totals(parent_bits, residual)[:, None] * inside / whole.clip(min=1)) ** 2
    gains = np.where(spread > 0, gains / (spread + regression.ridge), 0)
    sizes = sample.conjunctions.sizes
    gains /= 1 + (sizes(parents)[:, None] + sizes([(literal,) for literal in literals.tolist()])) / _HALF_PRICE
    # An outlying state lifts every split that singles it out, so only a few of each parent's are taken.
    few = min(max(_SPLITS_OF_A_PARENT, 8 * most // len(parents)), len(literals))
    gains[gains < np.partition(gains, -few, axis=1)[:, [-few]]] = 0
    order = np.flatnonzero(gains)
    rows, columns = np.divmod(order[np.argsort(-gains.ravel()[order], kind="stable")[: 4 * most]], len(literals))
    sides = literals[columns] ^ (2 * inside[rows, columns] > whole[rows, 0])
    found = [(*parents[row], side) for row, side in zip(rows.tolist(), sides.tolist(), strict=True)]
    firsts = np.sort(number_rows(np.vstack([regression.bits, sample.bits(found)]))[1]) - len(features)
    return [found[i] for i in firsts[firsts >= 0][:most]]


def _most_telling(regression: Regression, residuals: Floats) -> np.ndarray:
    """Where there are too many literals to try, those in which most of the residual lies."""
    sample = regression.sample
    if len(literals := sample.varying) <= _MOST_LITERALS:
        return literals
    bits = sample.literals[literals]
    share = totals(bits, (residuals**2).sum(axis=1)) / np.sqrt(sample.counts(bits))
    return np.asarray(literals[np.sort(np.argsort(-share, kind="stable")[:_MOST_LITERALS])])
