"""A domain and its instance, as pyRDDLGym grounds their fluents and checks their expressions.

Its own grounder of expressions cannot do `switch`, `Discrete` or `?x ~= ?y`, so the compiler binds parameters.
"""

import itertools
import math
import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pyRDDLGym.core.compiler.levels import RDDLLevelAnalysis
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.compiler.tracer import RDDLObjectsTracer
from pyRDDLGym.core.parser.expr import Expression

from ..._errors import Error, ModelError, quoted, suggestion
from ..._limits import MAX_VALUES, MAX_VARIABLES, require_within
from .spelling import BOOLEAN, fluent_name

MAX_DEPTH = 150
MAX_GROUNDINGS = 5_000_000

Expr = Any
"""pyRDDLGym's expression: an operator at [0], and its operands at [1]."""
Binding = Mapping[str, str]
"""The object that each parameter, such as ?x, stands for."""

INTERMEDIATE = ("interm-fluent", "derived-fluent")
_DRAWS = ("Bernoulli", "Discrete", "UnnormDiscrete", "Discrete(p)", "UnnormDiscrete(p)")


class Fluent(NamedTuple):
    """A ground fluent. Enumerated values lack their @, and a next-state fluent's name ends in a prime."""

    name: str
    objects: tuple[str, ...]

    @property
    def primed(self) -> "Fluent":
        return Fluent(self.name + "'", self.objects)


class Task:
    def __init__(self, tree: Any) -> None:
        domain, instance = tree.domain, tree.instance
        self.discount, self.horizon = getattr(instance, "discount", None), getattr(instance, "horizon", None)
        if isinstance(self.horizon, Expression):
            raise ModelError("a horizon of terminate-when is not supported: use a termination section")
        instance.discount, instance.horizon = 1.0, 0  # pyRDDLGym insists on numbers; ours may come from options
        _require_discrete_and_small(tree)
        old = _numbered("state-action constraint", domain.constraints)
        self.action_constraints = _numbered("action precondition", domain.preconds)
        subjects = {f"Precondition {i}": name for i, (name, _) in enumerate([*self.action_constraints, *old], 1)}
        with _their_errors(subjects):
            self.lifted = lifted = RDDLLiftedModel(tree)
            lifted.preconditions = [*domain.preconds, *domain.constraints]  # so that the constraints are checked too
            RDDLObjectsTracer(lifted, cpf_levels=RDDLLevelAnalysis(lifted).compute_levels()).trace()
        self.kinds: dict[str, str] = lifted.variable_types
        self.objects: dict[str, list[str]] = lifted.type_to_objects
        self.index: dict[str, int] = lifted.object_to_index
        self.action_constraints += [(subject, expr) for subject, expr in old if self.mentions_action(expr)]
        self.assertions = [(subject, expr) for subject, expr in old if not self.mentions_action(expr)]
        """The old constraints that are about the state alone, and so forbid no action."""
        self.invariants = _numbered("state invariant", domain.invariants)
        self.terminations = _numbered("termination condition", domain.terminals)
        self.states, self.actions = self.ground("state-fluent"), self.ground("action-fluent")
        self.drawn = [
            fluent
            for fluent in self.ground(*INTERMEDIATE)
            if self.is_finite(fluent) and _draws(lifted.cpfs[fluent.name][1])
        ]
        """The intermediate fluents that may be random, and so need a variable while the model is compiled."""
        require_within(len(self.drawn), MAX_VARIABLES, "the number of random intermediate fluents")
        if not self.states:
            raise ModelError("the domain has no state fluent")
        self.given: dict[Fluent, Any] = {}
        """The value of each non-fluent, the start of each state fluent, and the default of each action fluent."""
        for name, values in (lifted.non_fluents | lifted.state_fluents | lifted.action_fluents).items():
            self.given.update(zip(self._ground(name), values if isinstance(values, list) else [values], strict=True))
        for fluent, value in self.given.items():
            kind = lifted.variable_ranges[fluent.name]
            fits = {"bool": value in (0, 1), "int": isinstance(value, int), "real": not isinstance(value, str)}
            if not fits.get(kind, isinstance(value, str)):
                raise ModelError(f"{self.name(fluent)} is of type {kind}, so it cannot be {quoted(value)}")

    def ground(self, *kinds: str) -> list[Fluent]:
        return [fluent for name, kind in self.kinds.items() if kind in kinds for fluent in self._ground(name)]

    def _ground(self, name: str) -> Iterator[Fluent]:
        types = self.lifted.variable_params[name]
        return (Fluent(name, objects) for objects in itertools.product(*(self.objects[t] for t in types)))

    def bindings(self, typed: Sequence[Any], outer: Binding) -> Iterator[Binding]:
        """Each way to bind the parameters of an aggregation."""
        parameters = [parameter for _, (parameter, _) in typed]
        for objects in itertools.product(*(self.objects[kind] for _, (_, kind) in typed)):
            yield {**outer, **dict(zip(parameters, objects, strict=True))}

    def definition(self, fluent: Fluent) -> tuple[Expr, Binding]:
        typed, expr = self.lifted.cpfs[fluent.name]
        return expr, {parameter: obj for (parameter, _), obj in zip(typed, fluent.objects, strict=True)}

    def mentions_action(self, expr: Expr) -> bool:
        return any(e[0] == "pvar_expr" and self.kinds.get(e[1][0]) == "action-fluent" for e in _within(expr))

    def is_constant(self, expr: Expr) -> bool:
        names = (e[1][0] for e in _within(expr) if e[0] == "pvar_expr")
        return all(self.kinds.get(name, "non-fluent") == "non-fluent" for name in names) and not _draws(expr)

    def is_finite(self, fluent: Fluent) -> bool:
        return self.lifted.variable_ranges[fluent.name] not in ("int", "real")

    def name(self, fluent: Fluent) -> str:
        return fluent_name(fluent.name, [self._spelt(obj) for obj in fluent.objects])

    def values(self, fluent: Fluent) -> tuple[str, ...]:
        kind = self.lifted.variable_ranges[fluent.name]
        return BOOLEAN if kind == "bool" else tuple(map(self._spelt, self.objects[kind]))

    def numbers(self, fluent: Fluent) -> Sequence[int]:
        """What each of its values is in an expression: true is 1, and an object is its place in its type."""
        kind = self.lifted.variable_ranges[fluent.name]
        return (1, 0) if kind == "bool" else range(len(self.objects[kind]))

    def given_number(self, fluent: Fluent) -> float:
        value = self.given[fluent]
        return float(self.index[value] if isinstance(value, str) else value)

    def given_value(self, fluent: Fluent) -> int:
        """The place of the given value among `values`."""
        return self.numbers(fluent).index(int(self.given_number(fluent)))

    def _spelt(self, obj: str) -> str:
        return f"@{obj}" if self.lifted.object_to_type[obj] in self.lifted.enum_types else obj


def _require_discrete_and_small(tree: Any) -> None:
    """Checked first, since pyRDDLGym's grounding cannot be interrupted."""
    domain, listed = tree.domain, dict(tree.non_fluents.objects)
    if len(listed) < len(tree.non_fluents.objects):
        raise ModelError("the objects of a type are listed twice")
    sizes = {name: len(listed.get(name, ()) if values == "object" else values) for name, values in domain.types}

    def size(types: Sequence[str], subject: str) -> int:
        if unknown := [kind for kind in types if kind not in sizes]:
            raise ModelError(f"{subject}: there is no type {quoted(unknown[0])}{suggestion(unknown[0], sizes)}")
        if empty := [kind for kind in types if not sizes[kind]]:
            raise ModelError(f"{subject}: the type {empty[0]} has no objects")
        return math.prod(sizes[kind] for kind in types)

    counts = {p.name: size(p.param_types or (), p.name) for p in domain.pvariables}
    for p in domain.pvariables:
        if p.range not in ("bool", "int", "real"):
            require_within(size([p.range], p.name), MAX_VALUES, f"the number of values of {p.name}")
        elif p.range != "bool" and p.fluent_type in ("state-fluent", "action-fluent"):
            raise ModelError(
                f"{p.name} is {'a real' if p.range == 'real' else 'an int'}-valued {p.fluent_type}, "
                "and only Boolean and enumerated ones are supported"
            )
    for kind in ("state-fluent", "action-fluent"):
        count = sum(counts[p.name] for p in domain.pvariables if p.fluent_type == kind)
        require_within(count, MAX_VARIABLES, f"the number of ground {kind}s")
    require_within(sum(counts.values()), MAX_GROUNDINGS, "the number of ground fluents and non-fluents")

    def measure(expr: Expr, subject: str, groundings: int, depth: int) -> None:
        require_within(depth, MAX_DEPTH, f"{subject}: the depth of the expression")
        parts = list(_parts(expr[1]))
        groundings *= size([part[1][1] for part in parts if part[0] == "typed_var"], subject)
        require_within(groundings, MAX_GROUNDINGS, f"{subject}: the number of ways to bind the parameters")
        for part in parts:
            if part[0] != "typed_var":
                measure(part, subject, groundings, depth + 1)

    for cpf in domain.cpfs[1]:
        name = cpf.pvar[1][0]
        measure(cpf.expr, name, counts.get(name.rstrip("'"), 1), 1)
    measure(domain.reward, "the reward", 1, 1)
    for expr in (*domain.preconds, *domain.constraints, *domain.invariants, *domain.terminals):
        measure(expr, "a constraint", 1, 1)


def _numbered(kind: str, exprs: Sequence[Expr]) -> list[tuple[str, Expr]]:
    return [(f"{kind} {number}", expr) for number, expr in enumerate(exprs, 1)]


def _parts(operands: Any) -> Iterator[Any]:
    """The expressions and the typed parameters among the operands, however they are packed."""
    if isinstance(operands, Expression) or (isinstance(operands, tuple) and operands[:1] == ("typed_var",)):
        yield operands
    elif isinstance(operands, tuple | list):
        for operand in operands:
            yield from _parts(operand)


def _within(expr: Expr) -> Iterator[Expr]:
    yield expr
    for part in _parts(expr[1]):
        yield from _within(part)


def _draws(expr: Expr) -> bool:
    return any(e[0] == "randomvar" and e[1][0] in _DRAWS for e in _within(expr))


@contextmanager
def _their_errors(subjects: Mapping[str, str]) -> Iterator[None]:
    """pyRDDLGym's exceptions have no common base, and their messages run over several lines."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (Error, MemoryError, RecursionError):
        raise
    except Exception as error:
        complaint, _, rest = str(error).partition("\n")
        place = re.search(r"Please check expression for (.*)\.", rest)
        complaint = complaint if len(complaint) <= 300 else complaint[:300] + "..."
        if not type(error).__module__.startswith("pyRDDLGym"):
            complaint = f"pyRDDLGym cannot read this model ({type(error).__name__}: {complaint})"
        raise ModelError(f"{subjects.get(place[1], place[1])}: {complaint}" if place else complaint) from None
