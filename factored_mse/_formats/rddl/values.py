"""The value of an expression in every state at once, whether it is certain or random, and arithmetic on such values.

Every draw in RDDL's text is independent of every other, so the operands of an operator are independent given the
variables that the diagrams test. What is drawn once and used twice has a name, and gets a variable of its own.
"""

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from ..._diagrams import Add, Manager
from ..._errors import ModelError
from ..._limits import MAX_VALUES, checkpoint, require_within
from .faults import Fault

Distribution = dict[float, Add]
"""The probability of each outcome."""
Value = Add | Distribution

_SLACK = 1e-9
"""How far rounding may take a probability outside [0, 1]."""
_SUM_SLACK = 1e-5
"""How far from 1 a Discrete may sum, as in pyRDDLGym."""

_ON_DIAGRAMS: dict[str, Callable[[Add, Add], Add]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "^": operator.mul,
    "|": operator.or_,
    "<=>": Add.equals,
    "==": Add.equals,
    "~=": lambda a, b: 1 - a.equals(b),
    "<": Add.below,
    ">": lambda a, b: b.below(a),
    "<=": lambda a, b: 1 - b.below(a),
    ">=": lambda a, b: 1 - a.below(b),
    "min": Add.minimum,
    "max": Add.maximum,
}
UNARY: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "sgn": lambda x: (x > 0) - (x < 0),
    "round": round,
    "ln": np.log,  # numpy's functions are the simulator's, and their last digit can differ from math's
    "lngamma": math.lgamma,
    "gamma": math.gamma,
    **{name: getattr(np, name) for name in ("floor", "ceil", "exp", "sqrt", "cos", "sin", "tan")},
    **{name: getattr(np, name) for name in ("cosh", "sinh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("cos", "sin", "tan")},
}
_ON_NUMBERS: dict[str, Callable[[float, float], float]] = {
    "div": operator.floordiv,
    "mod": operator.mod,
    "fmod": operator.mod,
    "pow": np.power,
    "log": lambda x, base: np.log(x) / np.log(base),
    "hypot": np.hypot,
}
BINARY = ("min", "max", *_ON_NUMBERS)


class Arithmetic:
    """Where an operation has no value it gives a harmless one, and adds to `faults`."""

    def __init__(self, manager: Manager, watch: Callable[[Add], None]) -> None:
        """`watch` is shown the diagrams as they grow, and may raise."""
        self.manager, self._watch = manager, watch
        self.faults: list[Fault] = []

    def fault(self, complaint: str, where: Add) -> None:
        if not where.is_zero:
            self.faults.append(Fault(complaint, where))

    def excuse(self, first: int, taken: Add) -> None:
        """Keep the faults from number `first` on only where `taken` is not 0."""
        if faults := self.faults[first:]:
            del self.faults[first:]
            for complaint, where in faults:
                self.fault(complaint, where * (1 - taken.equals(0)))

    def outcomes(self, value: Value) -> Distribution:
        if isinstance(value, dict):
            return value
        return {leaf: value.equals(leaf) for leaf in value.leaves().tolist()}

    def mean(self, value: Value) -> Add:
        return self.manager.sum(p * outcome for outcome, p in value.items()) if isinstance(value, dict) else value

    def given(self, value: Value, then: Callable[[float], Value]) -> Value:
        """P(result) = sum over outcomes v of P(value = v) * P(then(v) = result)."""
        if isinstance(value, Add) and value.is_constant:
            return then(value.at([]))
        branches = []
        for outcome, p in self.outcomes(value).items():
            checkpoint()
            first = len(self.faults)
            branches.append((p, then(outcome)))
            self.excuse(first, p)
        if isinstance(value, Add) and all(isinstance(branch, Add) for _, branch in branches):
            total = self.manager.zero
            for p, branch in branches:
                self._watch(total := total + p * self.mean(branch))
            return total
        mixture: Distribution = {}
        for p, branch in branches:
            for result, q in self.outcomes(branch).items():
                mixture[result] = mixture.get(result, self.manager.zero) + p * q
                self._watch(mixture[result])
            require_within(len(mixture), MAX_VALUES, "the number of outcomes of a random expression")
        return self._distribution(mixture)

    def boolean(self, value: Value, what: str) -> Value:
        if value != self.manager.zero and value != self.manager.one:
            for outcome in value if isinstance(value, dict) else value.leaves().tolist():
                if outcome not in (0, 1):
                    raise ModelError(f"{what} must be true or false, but it can be {outcome:.10g}")
        return value

    def unary(self, name: str, a: Value) -> Value:
        return self._mapped(name, UNARY[name], a)

    def binary(self, name: str, a: Value, b: Value) -> Value:
        constant = self.manager.constant
        if isinstance(b, dict):
            return self.given(b, lambda y: self.binary(name, a, constant(y)))
        if isinstance(a, dict):
            return self.given(a, lambda x: self.binary(name, constant(x), b))
        if name in _ON_DIAGRAMS:
            self._watch(result := _ON_DIAGRAMS[name](a, b))
            return result
        if name == "/":
            self.fault("division by zero", by_zero := b.equals(0))
            return a * (1 - by_zero) / b
        return self.given(b, lambda y: self._mapped(name, lambda x: _ON_NUMBERS[name](x, y), a))

    def bernoulli(self, p: Value) -> Value:
        if isinstance(p, dict):
            return self.given(p, lambda outcome: self.bernoulli(self.manager.constant(outcome)))
        self.fault("the probability of a Bernoulli is below 0", p.below(-_SLACK))
        self.fault("the probability of a Bernoulli is above 1", self.manager.constant(1 + _SLACK).below(p))
        p = p.maximum(0).minimum(1)
        return self._distribution({1.0: p, 0.0: 1 - p})

    def discrete(self, weights: Sequence[Value], *, any_sum: bool) -> Value:
        """Outcome i has weight i."""
        for i, weight in enumerate(weights):
            if isinstance(weight, dict):
                before, after = weights[:i], weights[i + 1 :]

                def drawn(w: float, before: Sequence[Value] = before, after: Sequence[Value] = after) -> Value:
                    return self.discrete([*before, self.manager.constant(w), *after], any_sum=any_sum)

                return self.given(weight, drawn)
        certain = [self.mean(weight) for weight in weights]
        for p in certain:
            self.fault("a probability of a Discrete is negative", p.below(-_SLACK))
        certain = [p.maximum(0) for p in certain]
        total = self.manager.sum(certain)
        if not any_sum:
            off = total.below(1 - _SUM_SLACK) | self.manager.constant(1 + _SUM_SLACK).below(total)
            self.fault("the probabilities of a Discrete do not sum to 1", off)
        self.fault("the weights of a Discrete are all zero", nothing := total.equals(0))
        return self._distribution(
            {float(i): (p + nothing * (i == 0)) / (total + nothing) for i, p in enumerate(certain)}
        )

    def _distribution(self, probabilities: Distribution) -> Value:
        """As a certain value, if it is one."""
        possible = {outcome: p for outcome, p in probabilities.items() if not p.is_zero}
        if len(possible) == 1:
            return self.manager.constant(*possible)
        return self.mean(possible) if all(p.equals(1) == p for p in possible.values()) else possible

    def _mapped(self, name: str, function: Callable[[float], float], a: Value) -> Value:
        if isinstance(a, dict):
            return self.given(a, lambda x: self._mapped(name, function, self.manager.constant(x)))
        leaves = a.leaves()
        with np.errstate(all="raise", under="ignore"):
            images = np.array([_or_nan(function, leaf) for leaf in leaves.tolist()], dtype=float)
        undefined = ~np.isfinite(images)
        self.fault(f"{name}[...] has no finite value", a.map_leaves(leaves, undefined.astype(float)))
        return a.map_leaves(leaves, np.where(undefined, 0.0, images))


def _or_nan(function: Callable[[float], float], x: float) -> float:
    try:
        return float(function(x))
    except (ValueError, ArithmeticError):
        return math.nan
