"""Writes a model as SPUDD (docs/spudd.md), with each shared part of its diagrams given once, as a `dd`."""

import itertools
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..._diagrams import Add
from ..._errors import ModelError, ModelWarning, quoted
from ..._limits import MAX_FILE_BYTES, checkpoint, progress, require_within, reserving
from ..._model.dynamics import dynamics_of
from ..._model.model import Model, Term
from ..._model.names import NUMBER, Names, printable
from ..._model.observations import Observations, moved
from .observations import REVEALED

_KEYWORDS = frozenset(
    {"variables", "observations", "init", "belief", "endbelief", "unnormalised", "unnormalized", "dd", "enddd"}
    | {"obsdd", "action", "endaction", "cost", "observe", "endobserve", "reward", "discount", "horizon", "tolerance"}
    | {"costobjective", "IRaction"}
)
_BREAKS_A_TOKEN = re.compile(r'[ ,()\[\]"\ufffd]|//')

_USUAL_TOLERANCE = 1e-6
"""For a model with no horizon and no tolerance, since other solvers take their stopping rule from the file."""
_MAX_DEPTH = 32
"""A diagram that nests deeper goes on in a `dd`."""
_LINE = 100


def spudd_text(model: Model) -> str:
    """Raises ModelError for a goal, or if a run can meet a precondition that fails. Warns once if names change."""
    if model.goal is not None:
        raise ModelError("SPUDD cannot express this model: it has a goal, and in SPUDD a run cannot end in a state")
    if model.has_preconditions:
        _drop_preconditions(model)
    progress("writing SPUDD")
    observations = model.observations if isinstance(model.observations, Observations) else None
    spelling = _Spelling(model, observations)
    diagrams = _Diagrams(model, observations, spelling)
    lines, size = [], 0
    with reserving(8 * len(diagrams.listing.children)):
        for line in _lines(model, observations, spelling, diagrams):
            size += len(line) + 1
            require_within(size, MAX_FILE_BYTES, "the length of the SPUDD text so far")
            lines.append(line)
        text = "\n".join([*lines, ""])
    if changes := spelling.changes:
        more = f"; and {len(changes) - 3} more, listed at the top of the file" if changes[3:] else ""
        message = f"names that SPUDD cannot hold were changed: {'; '.join(changes[:3])}{more}"
        warnings.warn(message, ModelWarning, stacklevel=3)
    return text


def _drop_preconditions(model: Model) -> None:
    dynamics = dynamics_of(model)
    met = dynamics.met_from_start(1 - math.prod(set(dynamics.allowed), start=dynamics.manager.one))
    for action, allowed in zip(model.names.actions, dynamics.allowed, strict=True):
        if met * allowed != met:
            raise ModelError(
                f"SPUDD cannot express this model: action {quoted(action)} has a precondition, "
                "and in SPUDD every action is allowed in every state"
            )
    message = (
        "the preconditions were left out, as was any mark on states where an expression has no value; "
        "no run from the start has to decide in a state that this changes"
    )
    warnings.warn(message, ModelWarning, stacklevel=4)


def _lines(
    model: Model, observations: Observations | None, spelling: "_Spelling", diagrams: "_Diagrams"
) -> Iterator[str]:
    """A POMDP is in the dialect of Symbolic Perseus, which has no vectors."""
    names, n = spelling.names, model.manager.n

    def term(term: Term) -> str:
        if term in spelling.terms:
            return f"({spelling.terms[term]})"
        # A bare reference would name the term after its dd.
        return f"[* (1) {diagrams.text(term.diagram)}]" if diagrams.is_dd(term.diagram) else diagrams.text(term.diagram)

    yield from (f"// {caveat}" for caveat in (model.caveats if observations else model.state_caveats))
    if observations and observations.revealed:
        yield " ".join([REVEALED, *(names.variables[x] for x in observations.revealed)])
    if spelling.changes:
        yield "// Names that SPUDD cannot hold were changed:"
        yield from (f"//   {change}" for change in spelling.changes)
    declarations = [
        f"({' '.join([name, *values])})" for name, values in zip(names.variables, names.values, strict=True)
    ]
    yield f"(variables{_spaced(declarations[:n], 1)})\n"
    if observations:
        yield f"(observations{_spaced(declarations[n:], 1)})\n"
    definitions = False
    for name, text in diagrams.definitions():
        definitions = True
        yield f"dd {name} {text} enddd"
    if definitions:
        yield ""
    if model.start is not None:
        yield f"init [*{_spaced([diagrams.text(factor) for factor in model.start] or ['(1)'], 1)}]\n"
    for a, (action, cpts, costs) in enumerate(zip(names.actions, model.cpts, model.costs, strict=True)):
        yield f'action "{action}"' if " " in action else f"action {action}"
        for x, cpt in enumerate(cpts):
            yield f"  {names.variables[x]} {diagrams.text(cpt, None if observations else model.manager.next(x))}"
        if observations:
            yield "  observe"
            for name, cpt in zip(names.variables[n:], observations.cpts[a], strict=True):
                yield f"    {name} {diagrams.text(cpt)}"
            yield "  endobserve"
        if costs:
            yield f"  cost {_sum([term(cost) for cost in costs])}"
        yield "endaction\n"
    yield f"reward {_sum([term(reward) for reward in model.reward] or ['(0)'])}"
    yield f"discount {model.timing.discount!r}"
    if model.timing.horizon is not None:
        yield f"horizon {model.timing.horizon}"
    if model.tolerance or model.timing.horizon is None:
        yield f"tolerance {float(model.tolerance or _USUAL_TOLERANCE)!r}"


def _sum(operands: Sequence[str]) -> str:
    return operands[0] if len(operands) == 1 else f"[+{_spaced(operands, 2)}]"


def _spaced(parts: Sequence[str], indent: int) -> str:
    """Each part after a blank if all fit on a line, and otherwise on a line of its own."""
    gap = " " if sum(map(len, parts)) + len(parts) <= _LINE else "\n" + "  " * indent
    return gap + gap.join(parts)


# Names


def _is_token(name: str) -> bool:
    return bool(name) and printable(name) and not _BREAKS_A_TOKEN.search(name) and name not in _KEYWORDS


def _is_symbol(name: str) -> bool:
    """Whether it can follow the bracket that opens a diagram, as the name of a variable or a dd does."""
    return _is_token(name) and not NUMBER.fullmatch(name) and not name.endswith("'")


def _is_sole_observed_value(name: str) -> bool:
    """`(o 2)` would declare two real numbers."""
    return _is_token(name) and not name.isdigit()


def _is_action(name: str) -> bool:
    """Blanks can go between quotes."""
    return _is_token(name.replace(" ", "_"))


class _Spelling:
    """The model's names as the file has them. The observation variables follow those of the state."""

    def __init__(self, model: Model, observations: Observations | None) -> None:
        self.changes: list[str] = []
        names, observed = model.names, observations.names if observations else Names((), (), ())
        variables = names.variables + observed.variables
        fits = [_is_token] * len(names.values) + [
            _is_token if v[1:] else _is_sole_observed_value for v in observed.values
        ]
        self.names = Names(
            self._spelt(variables, _is_symbol, "variable"),
            tuple(
                self._spelt(values, fit, f"{quoted(variable)}: value")
                for variable, values, fit in zip(variables, names.values + observed.values, fits, strict=True)
            ),
            self._spelt(names.actions, _is_action, "action"),
        )
        named = {term: term.name for terms in (model.reward, *model.costs) for term in terms if term.name}
        self.terms = dict(zip(named, self._spelt(list(named.values()), _is_symbol, "term"), strict=True))
        self._meanings = Counter(self.terms.values())
        for variable, values in zip(self.names.variables, self.names.values, strict=True):
            self._meanings.update([variable, f"SAME{variable}", *(variable + value for value in values)])

    def is_built_in(self, name: str) -> bool:
        """Whether `SAMEx` or `xa` means that and nothing else."""
        return self._meanings[name] == 1 and _is_symbol(name)

    def unused(self) -> Iterator[str]:
        return (name for number in itertools.count(1) if (name := f"d{number}") not in self._meanings)

    def _spelt(self, names: Sequence[str], fits: Callable[[str], bool], kind: str) -> tuple[str, ...]:
        """Names that fit are kept, whatever the others become. `at(x1,y2)` becomes `at__x1_y2`."""
        to_keep = set(filter(fits, names))
        taken, spelt = set(to_keep), []
        for name in names:
            if name in to_keep:
                to_keep.remove(name)
                spelt.append(name)
                continue
            stem = name if fits(name) else re.sub(r"\W+", "_", name.replace("(", "__").replace(")", ""))
            stem = stem if fits(stem) else f"_{stem}"
            candidates = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
            spelt.append(next(new for new in candidates if new not in taken and fits(new)))
            taken.add(spelt[-1])
            self.changes.append(f"{kind} {name!r} is now {spelt[-1]}")
        return tuple(spelt)


# Diagrams


class _Diagrams:
    """All of a model's diagrams as one graph, whose references are those of a `Listing`."""

    def __init__(self, model: Model, observations: Observations | None, spelling: _Spelling) -> None:
        manager = observations.manager if observations else model.manager
        self._spelling, self._names, self._n = spelling, spelling.names, manager.n
        cpts = [cpt for action in model.cpts for cpt in action]
        unnamed = [term.diagram for terms in (model.reward, *model.costs) for term in terms if not term.name]
        others = [*unnamed, *(model.start or ())]
        roots = list(dict.fromkeys([*(term.diagram for term in spelling.terms), *cpts, *others]))
        if observations:
            tables = [cpt for action in observations.cpts for cpt in action]
            self.listing = manager.list_nodes([*moved(roots, model.manager, manager), *tables])
            roots, cpts, others = [*roots, *tables], [], [*cpts, *tables, *others]
        else:
            self.listing = manager.list_nodes(roots)
        self._root: dict[Add, int] = dict(zip(roots, self.listing.roots.tolist(), strict=True))
        self._tested: list[int] = self.listing.variables.tolist()
        self._first = [0, *itertools.accumulate(manager.arities[variable] for variable in self._tested)]
        self._leaves = [repr(leaf).removesuffix(".0") for leaf in self.listing.leaves.tolist()]
        self._built_ins = self._find_built_ins()
        self._dds = self._choose_dds(map(self._root.__getitem__, cpts), map(self._root.__getitem__, others))

    def text(self, diagram: Add, defined: int | None = None) -> str:
        """`defined` is the next-step variable whose CPT this is, and so the one that may have vectors."""
        return self._text(self._root[diagram], defined, 2)

    def is_dd(self, diagram: Add) -> bool:
        return self._root[diagram] in self._dds

    def definitions(self) -> Iterator[tuple[str, str]]:
        """Each dd's name and diagram, after those that it uses."""
        for node, name in self._dds.items():
            yield name, self._split(node, None, 1)
        for term, name in self._spelling.terms.items():
            if self._dds.get(self._root[term.diagram]) != name:
                yield name, self.text(term.diagram)

    def _children(self, node: int) -> list[int]:
        children: list[int] = self.listing.children[self._first[node] : self._first[node + 1]].tolist()
        return children

    def _is_row(self, node: int) -> bool:
        return self._tested[node] >= self._n and max(self._children(node)) < 0

    def _find_built_ins(self) -> dict[int, str]:
        """The nodes that are `xa`, 1 where x' = a, or `SAMEx`."""
        certain: dict[int, tuple[int, int]] = {}
        found = {}
        for node, variable in enumerate(self._tested):
            checkpoint()
            x = variable % self._n
            if self._is_row(node):
                row = self.listing.leaves[-1 - self.listing.children[self._first[node] : self._first[node + 1]]]
                if np.count_nonzero(row) == 1 and row.max() == 1:
                    certain[node] = x, int(row.argmax())
                    found[node] = self._names.variables[x] + self._names.values[x][row.argmax()]
            elif all(certain.get(child) == (variable, v) for v, child in enumerate(self._children(node))):
                found[node] = f"SAME{self._names.variables[x]}"
        return {node: name for node, name in found.items() if self._spelling.is_built_in(name)}

    def _choose_dds(self, cpts: Iterable[int], others: Iterable[int]) -> dict[int, str]:
        """The nodes to define, children first. They are chosen parents first, since a dd's nodes are written once."""
        term_names = {self._root[term.diagram]: name for term, name in reversed(self._spelling.terms.items())}
        in_actions, elsewhere = Counter(cpts), Counter(others)
        depths: Counter[int] = Counter()
        chosen = []
        for node in reversed(range(len(self._tested))):
            checkpoint()
            uses = in_actions[node] + elsewhere[node]
            if node in self._built_ins or not (uses or node in term_names):
                continue
            is_shared = uses > 1 and not self._is_shorter_as_vectors(node, in_actions[node], elsewhere[node])
            is_dd = node in term_names or is_shared or depths[node] >= _MAX_DEPTH
            if is_dd:
                chosen.append(node)
            inner = [child for child in self._children(node) if child >= 0]
            (in_actions if in_actions[node] and not is_dd else elsewhere).update(inner)
            for child in inner:
                depths[child] = 1 if is_dd else depths[node] + 1
        unused = self._spelling.unused()
        return {node: term_names.get(node) or next(unused) for node in reversed(chosen)}

    def _is_shorter_as_vectors(self, node: int, in_actions: int, elsewhere: int) -> bool:
        """Only an action can hold a vector: a dd must spell the same row out as a split."""
        if not self._is_row(node):
            return False
        vector, split = len(self._vector(node)), len(self._split(node, None, 0))
        as_dd = len("dd d123  enddd") + split + (in_actions + elsewhere) * len("(d123)")
        return in_actions * vector + elsewhere * split <= as_dd

    def _text(self, node: int, defined: int | None, indent: int) -> str:
        if node < 0:
            return f"({self._leaves[-1 - node]})"
        name = self._dds.get(node) or self._built_ins.get(node)
        reference = f"({name})" if name else None
        if self._tested[node] == defined and self._is_row(node):
            vector = self._vector(node)
            return min(vector, reference or vector, key=len)
        return reference or self._split(node, defined, indent)

    def _vector(self, node: int) -> str:
        checkpoint()
        return f"({' '.join([self._leaves[-1 - child] for child in self._children(node)])})"

    def _split(self, node: int, defined: int | None, indent: int) -> str:
        checkpoint()
        variable = self._tested[node]
        branches = [
            f"({value} {self._text(child, defined, indent + 1)})"
            for value, child in zip(self._names.values[variable % self._n], self._children(node), strict=True)
        ]
        return f"({self._names.of_diagram_variable(variable)}{_spaced(branches, indent)})"
