"""A domain and its instance, as pyRDDLGym grounds their fluents and checks their expressions.

Its own grounder of expressions cannot do `switch`, `Discrete` or `?x ~= ?y`, so the compiler binds parameters.
"""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pyRDDLGym.core.compiler.levels import RDDLLevelAnalysis
from pyRDDLGym.core.compiler.model import RDDLLiftedModel
from pyRDDLGym.core.compiler.tracer import RDDLObjectsTracer
from pyRDDLGym.core.debug.decompiler import RDDLDecompiler

from ..._errors import ModelError, quoted, suggestion
from ..._limits import MAX_ACTIONS, MAX_VALUES, MAX_VARIABLES, checkpoint, held_by, require_within
from ..._model.names import ActionFluent, spelt
from .complaints import their_errors
from .spelling import BOOLEAN, fluent_name
from .syntax import Expr, parts, rewrite, within
from .unused import Uses

MAX_DEPTH = 150
MAX_GROUNDINGS = 5_000_000

_BYTES_FOR_A_GROUNDING = 160
"""What pyRDDLGym takes at its peak, for a name and its entries in a list and a dictionary."""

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


def ground_fluent(name: str, arguments: Sequence[str], binding: Binding) -> Fluent:
    return Fluent(name, tuple(binding.get(argument) or argument.removeprefix("@") for argument in arguments))


class _Lifted(RDDLLiftedModel):  # type: ignore[misc]
    """pyRDDLGym's model, whose grounding can be stopped."""

    def ground_types(self, ptypes: Iterable[str]) -> Iterator[tuple[str, ...]]:
        for objects in super().ground_types(ptypes):
            checkpoint()
            yield objects


class _Levels(RDDLLevelAnalysis):  # type: ignore[misc]
    """pyRDDLGym's analysis, but an observation may read the state left, as in rddlsim."""

    def _validate_dependencies(self, graph: Mapping[str, set[str]]) -> None:
        kind = self.rddl.variable_types.get
        super()._validate_dependencies(
            {
                name: [cause for cause in causes if (kind(name), kind(cause)) != ("observ-fluent", "state-fluent")]
                for name, causes in graph.items()
            }
        )


class Task:
    def __init__(self, uses: Uses, kept: Collection[str]) -> None:
        """With only the `kept` fluents."""
        tree = uses.tree_with(kept)
        domain, instance = tree.domain, tree.instance
        self.discount, self.horizon = getattr(instance, "discount", None), getattr(instance, "horizon", None)
        instance.discount, instance.horizon = 1.0, 0  # pyRDDLGym insists on numbers; ours may come from options
        self.kept, self.action_fluents = kept, tuple(_action_fluents(uses, kept))
        self.leading: list[Fluent] = []
        """The fluents that go at the top of the diagrams, because an expression swells in the usual order."""
        rewrite(domain)
        groundings = _checked_size(tree)
        held_by(self, _BYTES_FOR_A_GROUNDING * groundings)
        old = _numbered("state-action constraint", domain.constraints)
        self.action_constraints = _numbered("action precondition", domain.preconds)
        subjects = {f"Precondition {i}": name for i, (name, _) in enumerate([*self.action_constraints, *old], 1)}
        with their_errors(tree, subjects):
            self.lifted = lifted = _Lifted(tree)
            lifted.preconditions = [*domain.preconds, *domain.constraints]  # so that the constraints are checked too
            RDDLObjectsTracer(lifted, cpf_levels=(levels := _Levels(lifted).compute_levels())).trace()
        self.levels: dict[str, int] = {name: level for level, names in levels.items() for name in names}
        """Each CPF's is above those of the CPFs that it reads."""
        self.kinds: dict[str, str] = lifted.variable_types
        self.objects: dict[str, list[str]] = lifted.type_to_objects
        self.index: dict[str, int] = lifted.object_to_index
        self.action_constraints += [(subject, expr) for subject, expr in old if self.mentions_action(expr)]
        self.assertions = [(subject, expr) for subject, expr in old if not self.mentions_action(expr)]
        """The old constraints that are about the state alone, and so forbid no action."""
        self.invariants = _numbered("state invariant", domain.invariants)
        self.terminations = _numbered("termination condition", domain.terminals)
        self.states, self.actions = self.ground("state-fluent"), self.ground("action-fluent")
        self.integers: dict[Fluent, Sequence[int]] = {}
        """The values of each int fluent that has a variable, ascending, once `find_integers` has run."""
        causes = self.intermediate_causes({fluent.primed.name for fluent in self.states})
        self.drawn = [
            fluent
            for fluent in self.ground(*INTERMEDIATE)
            if (self.is_finite(fluent) or (self.is_int(fluent) and fluent.name in causes))
            and _draws(lifted.cpfs[fluent.name][1])
        ]
        """The intermediate fluents that may be random, and so need a variable while the model is compiled."""
        require_within(len(self.drawn), MAX_VARIABLES, "the number of random intermediate fluents")
        if not self.states:
            raise ModelError("the domain has no state fluent")
        given = lifted.non_fluents | lifted.state_fluents | lifted.action_fluents
        self.given = {name: values if isinstance(values, list) else [values] for name, values in given.items()}
        """The values of each non-fluent, the start of each state fluent, and the defaults of each action fluent."""
        for (name, objects), value in (*tree.non_fluents.init_non_fluent, *getattr(instance, "init_state", ())):
            if not _fits(value, kind := lifted.variable_ranges[name]):
                raise ModelError(
                    f"{fluent_name(name, objects or ())} is of type {kind}, so it cannot be {spelt(value)}"
                )

    def intermediate_causes(self, defined: Iterable[str]) -> set[str]:
        """The intermediate fluents that these CPFs read, themselves or through other intermediate fluents."""
        causes, waiting = set[str](), set(defined)
        while waiting:
            names = {e[1][0] for e in within(self.lifted.cpfs[waiting.pop()][1]) if e[0] == "pvar_expr"}
            waiting |= (new := {name for name in names - causes if self.kinds.get(name) in INTERMEDIATE})
            causes |= new
        return causes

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
        return any(e[0] == "pvar_expr" and self.kinds.get(e[1][0]) == "action-fluent" for e in within(expr))

    def described(self, constraint: str) -> str:
        """An action constraint's number, with its text."""
        expr = dict(self.action_constraints)[constraint]
        if any(hasattr(e, "else_ifs") for e in within(expr)):
            return constraint
        text = " ".join(RDDLDecompiler().decompile_expr(expr).split())
        return f"{constraint}, {quoted(text)},"

    def is_constant(self, expr: Expr) -> bool:
        names = (e[1][0] for e in within(expr) if e[0] == "pvar_expr")
        return all(self.kinds.get(name, "non-fluent") == "non-fluent" for name in names) and not _draws(expr)

    def may_be_fractional(self, expr: Expr) -> bool:
        return any(
            e[0] in ("/", "avg", "func")
            or (e[0] == "number" and isinstance(e[1], float))
            or (e[0] == "pvar_expr" and self.lifted.variable_ranges.get(e[1][0]) == "real")
            for e in within(expr)
        )

    def is_finite(self, fluent: Fluent) -> bool:
        return self.lifted.variable_ranges[fluent.name] not in ("int", "real")

    def is_int(self, fluent: Fluent) -> bool:
        return bool(self.lifted.variable_ranges[fluent.name] == "int")

    def name(self, fluent: Fluent) -> str:
        return fluent_name(fluent.name, [self._spelt(obj) for obj in fluent.objects])

    def values(self, fluent: Fluent) -> tuple[str, ...]:
        kind = self.lifted.variable_ranges[fluent.name]
        if kind == "int":
            return tuple(map(str, self.numbers(fluent)))
        return BOOLEAN if kind == "bool" else tuple(map(self._spelt, self.objects[kind]))

    def numbers(self, fluent: Fluent) -> Sequence[int]:
        """What each of its values is in an expression: true is 1, and an object is its place in its type."""
        kind = self.lifted.variable_ranges[fluent.name]
        if kind == "int":
            return self.integers[Fluent(fluent.name.removesuffix("'"), fluent.objects)]
        return (1, 0) if kind == "bool" else range(len(self.objects[kind]))

    def given_number(self, fluent: Fluent) -> float:
        place = 0
        for kind, obj in zip(self.lifted.variable_params[fluent.name], fluent.objects, strict=True):
            place = place * len(self.objects[kind]) + self.index[obj]
        value = self.given[fluent.name][place]
        return float(self.index[value] if isinstance(value, str) else value)

    def given_value(self, fluent: Fluent) -> int:
        """The place of the given value among `values`."""
        return self.numbers(fluent).index(int(self.given_number(fluent)))

    def _spelt(self, obj: str) -> str:
        return f"@{obj}" if self.lifted.object_to_type[obj] in self.lifted.enum_types else obj


def _action_fluents(uses: Uses, kept: Collection[str]) -> Iterator[ActionFluent]:
    """All that are declared, since an agent may list any."""
    for p in uses.tree.domain.pvariables:
        objects = tuple(tuple(uses.members.get(kind, ())) for kind in p.param_types or ())
        if p.fluent_type == "action-fluent" and math.prod(map(len, objects)) <= MAX_ACTIONS:
            default = p.default.removeprefix("@") if isinstance(p.default, str) else p.default
            yield ActionFluent(p.name, objects, p.range, tuple(uses.members.get(p.range, ())), default, p.name in kept)


def _checked_size(tree: Any) -> int:
    """The number of ground fluents. Refuses, before any is made, a model that is too large or not discrete."""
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
        elif p.range == "real" and p.fluent_type in ("state-fluent", "action-fluent"):
            raise ModelError(
                f"{p.name} is a real-valued {p.fluent_type}, and only bool, int and enumerated ones are supported"
            )
    for kind, limit in (("state-fluent", MAX_VARIABLES), ("action-fluent", MAX_ACTIONS)):
        count = sum(counts[p.name] for p in domain.pvariables if p.fluent_type == kind)
        require_within(count, limit, f"the number of ground {kind}s")
    require_within(sum(counts.values()), MAX_GROUNDINGS, "the number of ground fluents and non-fluents")

    def measure(expr: Expr, subject: str, groundings: int, depth: int) -> None:
        require_within(depth, MAX_DEPTH, f"{subject}: the depth of the expression")
        inside = list(parts(expr[1]))
        groundings *= size([part[1][1] for part in inside if part[0] == "typed_var"], subject)
        require_within(groundings, MAX_GROUNDINGS, f"{subject}: the number of ways to bind the parameters")
        for part in inside:
            if part[0] != "typed_var":
                measure(part, subject, groundings, depth + 1)

    for cpf in domain.cpfs[1]:
        name = cpf.pvar[1][0]
        measure(cpf.expr, name, counts.get(name.rstrip("'"), 1), 1)
    measure(domain.reward, "the reward", 1, 1)
    for expr in (*domain.preconds, *domain.constraints, *domain.invariants, *domain.terminals):
        measure(expr, "a constraint", 1, 1)
    return sum(counts.values())


def _fits(value: Any, kind: str) -> bool:
    """A fluent listed with no value is true, which pyRDDLGym would take for the number 1."""
    if kind == "bool":
        return value in (0, 1)
    return type(value) in {"int": (int,), "real": (int, float)}.get(kind, (str,))


def _numbered(kind: str, exprs: Sequence[Expr]) -> list[tuple[str, Expr]]:
    return [(f"{kind} {number}", expr) for number, expr in enumerate(exprs, 1)]


def _draws(expr: Expr) -> bool:
    return any(e[0] == "randomvar" and e[1][0] in _DRAWS for e in within(expr))
