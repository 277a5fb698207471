"""Decision diagrams as users see them."""

import itertools
import numbers
import operator
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from .._compile.tabulating import finite
from .._diagrams import Add, Floats, Manager, Partition
from .._errors import InputError
from .._formats.packed import Arrays, pack_diagrams, unpack_diagrams
from .._limits import require_within
from .._presenting import charts, graphs, html
from .._presenting.numbers import count, leaf, listed
from .._values.problem import StateLike

if TYPE_CHECKING:
    from .mdp import MDP

MAX_ARRAY_STATES = 20_000_000
MAX_GRAPH_NODES = 1_000_000
_OUTLINE_LINES, _DRAWN_NODES = 16, 120


class Diagram:
    """A function of the state, held as a decision diagram. Call it with a state.

    It is undefined at states that its solution did not cover, and a Q diagram where its action is forbidden.
    Arithmetic works between diagrams over the same variables, and with numbers.
    """

    __array_ufunc__ = None

    def __init__(self, mdp: "MDP", manager: Manager, f: Add, defined: Add, *, of_actions: bool = False) -> None:
        self._mdp, self._manager, self._defined, self._of_actions = mdp, manager, defined, of_actions
        self._f = f * defined

    def __call__(self, state: StateLike = None) -> Any:
        """At a `state`: a number, or for a policy an action's name."""
        values = self._mdp._problem.state(state).values
        if not self._defined.at(values):
            raise InputError(
                f"the diagram is undefined{self._mdp._model.names.where(dict(enumerate(values)))}: either its action "
                "is forbidden there, or it can run out of actions, or the state was not solved; "
                "solve with all_states=True, or from that state"
            )
        return self._shown(self._f.at(values))

    @property
    def variables(self) -> tuple[str, ...]:
        """The variables that it tests, from the top down."""
        tested = set(self._blocks[0].labels.support())
        return tuple(self._mdp._model.names.variables[x] for x in self._manager.order if x in tested)

    @property
    def leaves(self) -> list[Any]:
        """The distinct values, ascending; for a policy, the actions taken, in declared order."""
        return [self._shown(value) for value in np.sort(self._blocks[1]).tolist()]

    @property
    def size(self) -> int:
        """The number of nodes, leaves included."""
        return self._blocks[0].labels.size()

    def restrict(self, values: Mapping[str, object]) -> "Diagram":
        """The function with some variables fixed at these `values`."""
        f, defined = self._f, self._defined
        for x, value in self._mdp._model.names.assignment(values).items():
            f, defined = f.restrict(x, value), defined.restrict(x, value)
        return Diagram(self._mdp, self._manager, f, defined, of_actions=self._of_actions)

    def where(self, test: Callable[[Any], bool]) -> Any:
        """The states where it is defined and its leaf passes the `test`, as a `dd` function."""
        blocks, leaves = self._blocks
        members = blocks.diagram([bool(test(self._shown(value))) for value in leaves.tolist()])
        return self._mdp._problem.state_set(members)

    def to_numpy(self) -> NDArray[Any]:
        """An array with an axis for each variable, in declared order, and NaN where undefined.

        A policy gives the actions' numbers, and -1. Refuses more than 20 million states.
        """
        require_within(self._mdp.state_count, MAX_ARRAY_STATES, "the number of states for an array")
        require_within(self._manager.n, 32, "the number of axes for an array")
        blocks, leaves = self._blocks
        values = np.insert(leaves.astype(np.int64), 0, -1) if self._of_actions else np.insert(leaves, 0, np.nan)
        table: NDArray[Any] = values[self._manager.to_table(blocks.labels, range(self._manager.n)).astype(np.intp)]
        return table

    def to_networkx(self) -> nx.DiGraph:
        """The root is node 0. A test has a `variable`, a leaf a `value` (None if undefined), an edge its `values`."""
        require_within(self.size, MAX_GRAPH_NODES, "the number of nodes for a graph")
        blocks, leaves = self._blocks
        return graphs.graph_of(self._mdp._model.names, self._manager, blocks, [self._shown(v) for v in leaves.tolist()])

    def to_dot(self) -> str:
        """Graphviz source."""
        return graphs.dot(self.to_networkx())

    def __add__(self, other: "Diagram | float") -> "Diagram":
        return self._combined(other, operator.add)

    def __sub__(self, other: "Diagram | float") -> "Diagram":
        return self._combined(other, operator.sub)

    def __rsub__(self, other: float) -> "Diagram":
        return self._combined(other, lambda f, g: g - f)

    def __mul__(self, other: "Diagram | float") -> "Diagram":
        return self._combined(other, operator.mul)

    def __truediv__(self, other: "Diagram | float") -> "Diagram":
        """Undefined where the divisor is 0."""
        return self._combined(other, lambda f, g: f / (g + g.equals(0)), lambda _, g: g.equals(0))

    def __rtruediv__(self, other: float) -> "Diagram":
        return self._combined(other, lambda f, g: g / (f + f.equals(0)), lambda f, _: f.equals(0))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Diagram":
        return 0 - self

    def __abs__(self) -> "Diagram":
        return self.maximum(-self)

    def sum(self) -> float:
        """The sum over all the states where it is defined. The mean of f under a distribution d is `(d * f).sum()`."""
        return self._numbers().total()

    def otherwise(self, other: "Diagram | float") -> "Diagram":
        """This function where it is defined, and `other` elsewhere."""
        g, defined = self._operand(other)
        return Diagram(self._mdp, self._manager, self._f + g * (1 - self._defined), self._defined | defined)

    def maximum(self, other: "Diagram | float") -> "Diagram":
        """The greater of this and `other` at each state."""
        return self._combined(other, Add.maximum)

    def minimum(self, other: "Diagram | float") -> "Diagram":
        """The lesser of this and `other` at each state."""
        return self._combined(other, Add.minimum)

    def __eq__(self, other: object) -> bool:
        """Whether two diagrams are exactly the same function. To compare leaves state by state, use `where`."""
        if not isinstance(other, Diagram):
            return NotImplemented
        alike = list(other._mdp.variables.items()) == list(self._mdp.variables.items()) and other.leaves == self.leaves
        return alike and self._manager.transfer([other._f, other._defined]) == [self._f, self._defined]

    def __hash__(self) -> int:
        return hash(tuple(self.leaves))

    def __repr__(self) -> str:
        leaves = self.leaves
        if self._of_actions or len(leaves) < 2:
            values = listed([value if self._of_actions else leaf(value) for value in leaves]) or "no values"
        else:
            values = f"{len(leaves):,} values from {leaf(leaves[0])} to {leaf(leaves[-1])}"
        partly = "" if self._defined == self._manager.one else f"; defined on {count(self._defined.total(), 'state')}"
        tree = list(itertools.islice(graphs.outline(self.to_networkx()), _OUTLINE_LINES + 1)) if self.size < 64 else []
        heading = f"<{type(self).__name__}: {count(self.size, 'node')}; {values}{partly}>"
        return "\n".join([heading, *(tree if len(tree) <= _OUTLINE_LINES else [])])

    def _repr_html_(self) -> str:
        if self.size > _DRAWN_NODES:
            return html.plain(f"{self!r}\nThat is too many nodes to draw. Fix some variables with restrict().")
        drawing = charts.drawing(self.to_networkx(), self.variables)
        return html.for_a_notebook(
            html.part("diagram", heading=repr(self).splitlines()[0].strip("<>"), drawing=drawing)
        )

    def __reduce__(self) -> tuple[Any, ...]:
        packed = pack_diagrams("diagram", self._manager, [self._f, self._defined])
        return _unpickled, (type(self), self._mdp, self._manager.order, packed, self._of_actions)

    @cached_property
    def _blocks(self) -> tuple[Partition, Floats]:
        blocks, table = Partition.of(self._defined, [self._f])
        return blocks, table[:, 0]

    def _shown(self, value: float) -> Any:
        return self._mdp.actions[int(value)] if self._of_actions else value

    def _numbers(self) -> Add:
        if self._of_actions:
            raise InputError("a policy's leaves are actions, which have no arithmetic; use where() or to_numpy()")
        return self._f

    def _operand(self, other: "Diagram | float") -> list[Add]:
        """Its values and where they are defined, in our manager."""
        self._numbers()
        if isinstance(other, numbers.Real):
            return [self._manager.constant(finite(other)), self._manager.one]
        if not isinstance(other, Diagram):
            raise TypeError(f"a diagram combines with a diagram or a number, not {type(other).__name__}")
        if list(other._mdp.variables.items()) != list(self._mdp.variables.items()):
            raise InputError("the diagrams are over different variables")
        both = [other._numbers(), other._defined]
        return both if other._manager is self._manager else self._manager.transfer(both)

    def _combined(
        self,
        other: "Diagram | float",
        combine: Callable[[Add, Add], Add],
        undefined: Callable[[Add, Add], Add] | None = None,
    ) -> "Diagram":
        g, defined = self._operand(other)
        if undefined:
            defined *= 1 - undefined(self._f, g)
        return Diagram(self._mdp, self._manager, combine(self._f, g), self._defined * defined)


class Occupancy(Diagram):
    """The expected discounted number of visits to each state, from step 0 on."""

    def of(self, states: Any) -> float:
        """The frequency of some `states`: a condition such as "place = home & boots != wet", or a `dd` function."""
        (members,) = self._manager.transfer([self._mdp._problem.indicator(states)])
        return (self._f * members).total()


def _unpickled(kind: type[Diagram], mdp: "MDP", order: tuple[int, ...], packed: Arrays, of_actions: bool) -> Diagram:
    manager = Manager(mdp._model.names.arities, order=order)
    f, defined = unpack_diagrams("diagram", manager, packed)
    return kind(mdp, manager, f, defined, of_actions=of_actions)
