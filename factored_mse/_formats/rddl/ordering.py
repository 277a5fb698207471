"""Other orders of the fluents, for an expression whose diagram swells.

`exists_{?c : t} [last == ?c ^ marked(?c)]` takes a node for each flag if `last` is above them, and one for each set of
flags if it is below. The order in which an expression mentions its fluents is mostly a good one (Malik, Wang, Brayton
and Sangiovanni-Vincentelli, 1988), and those of several expressions are interleaved (Fujii, Ootomo and Hori, 1993).
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from ..._limits import checkpoint
from .syntax import Expr, parts
from .task import Binding, Fluent, Task, ground_fluent

_PRODUCTS = ("^", "&", "*")

Constant = Callable[[Expr, Binding], float | None]


class Reordered(Exception):
    """`Task.leading` has changed, so compiling must start again."""


def arranged(fluents: Sequence[Fluent], usual: Sequence[int], leading: Sequence[Fluent]) -> list[int]:
    """The variables from the top down: those of the leading fluents, and then the others in their usual order."""
    place = {fluent: i for i, fluent in enumerate(leading)}
    return sorted(usual, key=lambda x: place.get(fluents[x], len(place)))


def alternatives(task: Task, constant: Constant, expr: Expr, binding: Binding) -> Iterator[list[Fluent]]:
    """Longer lists of leading fluents. One that selects among others is mentioned with each, so most often."""
    counts = Counter(_Mentions(task, constant).of(expr, binding))
    by_count = [fluent for fluent, _ in counts.most_common()]
    for wanted in dict.fromkeys([tuple(by_count), tuple(counts)]):
        leading, place = list(task.leading), 0
        for fluent in wanted:
            if fluent not in leading:
                leading.insert(place, fluent)
            place = max(place, leading.index(fluent) + 1)
        if len(leading) > len(task.leading):
            yield leading


class _Mentions:
    def __init__(self, task: Task, constant: Constant) -> None:
        self.task, self.constant = task, constant
        self.variables, self.opened = {*task.states, *task.actions, *task.drawn}, set[Fluent]()

    def of(self, expr: Expr, binding: Binding) -> Iterator[Fluent]:
        """The ground fluents from left to right, but for those that the non-fluents rule out."""
        checkpoint()
        inside = list(parts(expr[1]))
        if expr[0] == "pvar_expr":
            yield from self._of_fluent(expr[1][0], expr[1][1] or (), binding)
        elif not self._is_zero(expr, binding):
            for inner in self.task.bindings([part for part in inside if part[0] == "typed_var"], binding):
                for part in inside:
                    yield from () if part[0] == "typed_var" else self.of(part, inner)

    def _of_fluent(self, name: str, arguments: Sequence[Expr], binding: Binding) -> Iterator[Fluent]:
        task = self.task
        if name not in task.kinds:
            return
        for i, argument in enumerate(arguments):
            if not isinstance(argument, str):
                objects, known = task.objects[task.lifted.variable_params[name][i]], self.constant(argument, binding)
                for obj in objects if known is None else [objects[int(known)]]:
                    yield from self.of(argument, binding)
                    yield from self._of_fluent(name, [*arguments[:i], obj, *arguments[i + 1 :]], binding)
                return
        fluent = ground_fluent(name, arguments, binding)
        if (current := fluent._replace(name=name.removesuffix("'"))) in self.variables:
            yield current
        if name in task.lifted.cpfs and fluent not in self.opened:
            self.opened.add(fluent)
            yield from self.of(*task.definition(fluent))

    def _is_zero(self, expr: Expr, binding: Binding) -> bool:
        return expr[0] in _PRODUCTS and any(
            self.constant(e, binding) == 0 or self._is_zero(e, binding) for e in expr[1]
        )
