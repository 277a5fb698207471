"""Ridge regression on features, with a constant that is not shrunk. One factorisation serves every target."""

import numpy as np

from .._diagrams import Floats
from .._diagrams.bit_rows import Bits, combinations, overlaps, totals
from .._limits import held_by
from .features import Feature, Sample


class Regression:
    def __init__(self, sample: Sample, features: list[Feature], ridge: float) -> None:
        from scipy.linalg import cholesky

        self.sample, self.features, self.ridge = sample, features, ridge
        self.bits = sample.bits(features)
        self.counts = sample.counts(self.bits)
        gram = self.covariances(self.bits, self.counts)
        gram[np.diag_indices_from(gram)] += ridge
        self._factor = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False) if features else gram
        held_by(self, 2 * self.bits.nbytes)

    def covariances(self, bits: Bits, counts: Floats) -> Floats:
        """By other row of bits and feature, times the sample's size."""
        found = overlaps(bits, self.bits)
        found -= np.outer(counts, self.counts / self.sample.size)
        return found

    def whitened(self, x: Floats, *, back: bool = False) -> Floats:
        """x, multiplied by the inverse of the Cholesky factor; or `back`, of its transpose."""
        from scipy.linalg import solve_triangular

        if not self.features:
            return x
        return np.asarray(solve_triangular(self._factor, x, trans=int(back), lower=True, check_finite=False))

    def fit(self, targets: Floats) -> tuple[Floats, float]:
        """The weights and the constant."""
        mean = float(targets.mean())
        weights = self.whitened(self.whitened(totals(self.bits, targets - mean)), back=True)
        return weights, mean - float(self.counts @ weights) / self.sample.size

    def residuals(self, targets: Floats) -> tuple[Floats, Floats]:
        """For a column of targets each, and with them the weights."""
        weights, constants = map(np.array, zip(*map(self.fit, targets.T), strict=True))
        return targets - constants - combinations(self.bits, weights.T, self.sample.size), weights.T

    def inverse(self) -> Floats:
        """Of the matrix of covariances."""
        from scipy.linalg.lapack import dpotri

        lower = dpotri(self._factor, lower=True)[0]
        return np.asarray(lower + np.tril(lower, -1).T)
