"""Taking out of the syntax tree what it declares and does not use, before anything can be refused for it.

A fluent is used if the reward or a constraint depends on it, through any number of CPFs. An unused state or action
fluent of a type that we support stays, since users name those in states and policies.
"""

import copy
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from ..._limits import MAX_VALUES, checkpoint
from .syntax import Expr, roots, within

_OF_NOTHING = {"sum": ("number", 0), "prod": ("number", 1), "forall": ("boolean", True), "exists": ("boolean", False)}
_PRIMITIVE = {"bool": (bool,), "int": (int,), "real": (int, float)}
_FEW = 10_000
"""Groundings of an unused non-fluent that are cheap to check."""


def _members_of(tree: Any) -> dict[str, list[str]]:
    """The objects or values of each type, without any @."""
    listed = dict(tree.non_fluents.objects)
    return {
        name: [member.removeprefix("@") for member in (listed.get(name, ()) if values == "object" else values)]
        for name, values in tree.domain.types
    }


class Uses:
    def __init__(self, tree: Any) -> None:
        self.tree, self.members, domain = tree, _members_of(tree), tree.domain
        empty = {kind for kind, members in self.members.items() if not members}
        for root in roots(domain) if empty else ():
            for expr in within(root):
                if expr[0] in _OF_NOTHING and any(kind in empty for _, (_, kind) in expr[1][:-1]):
                    expr._expr = _OF_NOTHING[expr[0]]
        self._void = {p.name for p in domain.pvariables if empty.intersection(p.param_types or ())}
        """The fluents that have no groundings."""
        self._causes: dict[str, set[str]] = {}
        for cpf in domain.cpfs[1]:
            self._causes.setdefault(_defined(cpf), set()).update(_mentioned([cpf.expr]))
        self.used = self.with_causes(_mentioned(roots(domain)[len(domain.cpfs[1]) :]))
        observed = (p.name for p in domain.pvariables if p.fluent_type == "observ-fluent")
        self.observed = [name for name in observed if name in self._causes and name not in self._void]
        """The observ-fluents that have groundings and a CPF."""

    def spare(self) -> Iterator[set[str]]:
        """Ever more unused state and action fluents to leave out, for a model that is past a limit with them."""
        unused = [p for p in self.tree.domain.pvariables if p.name not in self.used]
        states = [p for p in unused if p.fluent_type == "state-fluent"]
        integers = {p.name for p in states if p.range == "int"}
        yield integers
        yield (more := integers | {p.name for p in unused if p.fluent_type == "action-fluent"})
        yield more | {p.name for p in states}

    def kept(self, spared: Collection[str]) -> set[str]:
        """The used fluents, and each other state or action fluent that needs none that is unsupported or `spared`."""
        pvariables = self.tree.domain.pvariables
        unwanted = {p.name for p in pvariables if p.name in spared or not self._is_supported(p)} - self.used
        kept = set(self.used)
        for p in pvariables:
            if p.fluent_type in ("state-fluent", "action-fluent") and p.name not in kept:
                needed = self.with_causes([p.name])
                kept |= needed if unwanted.isdisjoint(needed) else set()
        states = {p.name for p in pvariables if p.fluent_type == "state-fluent"} - self._void
        if kept.isdisjoint(states):  # A model needs a variable, so any refusal should be about these.
            return self.kept(()) if spared else kept | self.with_causes(states)
        return kept

    def tree_with(self, kept: Collection[str]) -> Any:
        """A copy that lacks the other fluents and the types that only they need, unless they are surely harmless.

        What is harmless stays so that pyRDDLGym checks the instance's entries for it.
        """
        tree = copy.copy(self.tree)
        tree.domain, tree.non_fluents, tree.instance = map(copy.copy, (tree.domain, tree.non_fluents, tree.instance))
        domain = tree.domain
        names = Counter([*(p.name for p in domain.pvariables), *(m for own in self.members.values() for m in own)])
        sound = {kind: own for kind, own in self.members.items() if own and all(names[m] == 1 for m in own)}
        entries = tree.non_fluents.init_non_fluent
        infinite = {name for (name, _), value in entries if value in ("pos-inf", "neg-inf")}
        harmless = {p.name for p in domain.pvariables if p.name not in infinite and _is_harmless(p, sound)}
        gone = {p.name: p.fluent_type for p in domain.pvariables if p.name not in kept and p.name not in harmless}
        domain.pvariables = [p for p in domain.pvariables if p.name not in gone]
        domain.cpfs = domain.cpfs[0], [cpf for cpf in domain.cpfs[1] if _defined(cpf) not in gone]
        tree.non_fluents.init_non_fluent = [entry for entry in entries if gone.get(entry[0][0]) != "non-fluent"]
        start = getattr(tree.instance, "init_state", ())
        tree.instance.init_state = [entry for entry in start if gone.get(entry[0][0]) != "state-fluent"]
        if unsound := self.members.keys() - sound.keys():
            unwanted = unsound - self._types_in_use(domain)
            domain.types = [entry for entry in domain.types if entry[0] not in unwanted]
            tree.non_fluents.objects = [entry for entry in tree.non_fluents.objects if entry[0] not in unwanted]
        return tree

    def _is_supported(self, p: Any) -> bool:
        """An int action that no constraint mentions has no bounds."""
        if p.name in self._void or not all(kind in self.members for kind in p.param_types or ()):
            return False
        if p.fluent_type not in ("state-fluent", "action-fluent") or p.range == "bool":
            return True
        is_finite = 0 < len(self.members.get(p.range, ())) <= MAX_VALUES
        if p.fluent_type == "state-fluent":
            return is_finite or p.range == "int"
        return is_finite and (p.range, "object") not in self.tree.domain.types

    def with_causes(self, names: Iterable[str]) -> set[str]:
        found = set(waiting := list(names))
        while waiting:
            checkpoint()
            waiting += (new := self._causes.get(waiting.pop(), set()) - found)
            found |= new
        return found

    def _types_in_use(self, domain: Any) -> set[str]:
        """Those that are named, and those with a value that is written and is in no type that is named."""
        words = {word for root in roots(domain) for expr in within(root) for word in _words(expr[1])}
        named = {kind for p in domain.pvariables for kind in (p.range, *(p.param_types or ()))}
        named = (named | words) & self.members.keys()
        words -= {p.name for p in domain.pvariables}
        values = {word.removeprefix("@") for word in words} - {m for kind in named for m in self.members[kind]}
        return named | {kind for kind, members in self.members.items() if values.intersection(members)}


def _is_harmless(p: Any, types: Mapping[str, Sequence[str]]) -> bool:
    """A small non-fluent with a default of its type."""
    if p.fluent_type != "non-fluent" or type(p.default) not in _PRIMITIVE.get(p.range, ()) or abs(p.default) >= 2**63:
        return False
    return 0 < math.prod(len(types.get(kind, ())) for kind in p.param_types or ()) <= _FEW


def _defined(cpf: Any) -> str:
    return str(cpf.pvar[1][0]).removesuffix("'")


def _mentioned(exprs: Iterable[Expr]) -> set[str]:
    return {e[1][0].removesuffix("'") for expr in exprs for e in within(expr) if e[0] == "pvar_expr"}


def _words(operands: Any) -> Iterator[str]:
    """The text among an expression's operands, apart from the expressions inside it."""
    if isinstance(operands, str):
        yield operands
    elif isinstance(operands, tuple | list):
        for operand in operands:
            yield from _words(operand)
