"""A <Parameter> of type DD as a diagram."""

from collections.abc import Callable, Sequence

from ..._diagrams import Add, Manager
from ..._errors import quoted, suggestion
from ..._limits import checkpoint, require_within
from .elements import XmlElement
from .variables import DeclaredName

MAX_DEPTH = 200
"""Of a DAG's nodes and templates, and of a table's variables. Both are read by recursion."""

_PARTS = "Node", "Terminal", "SubDAG"


class DagParameter:
    def __init__(
        self,
        manager: Manager,
        parameter: XmlElement,
        variable_of: Callable[[XmlElement], DeclaredName],
        *,
        probabilities: bool,
    ) -> None:
        """`variable_of` gives the variable that an element's var names, if the DAG may test it."""
        self._manager, self._variable_of, self._probabilities = manager, variable_of, probabilities
        self._templates: dict[str, XmlElement] = {}
        for element in parameter.holding("DAG", "SubDAGTemplate"):
            if element.tag != "DAG" and self._templates.setdefault(element.attribute("id"), element) is not element:
                element.fail(f"{quoted(element.attribute('id'))} is repeated: it is already the id of a template")
        self._root = parameter.one("DAG")
        self._edges: dict[XmlElement, dict[int, XmlElement]] = {}

    def diagram(self, action: Sequence[int]) -> Add:
        """Where the action variables have these values."""
        return self._inside(self._root, action, {}, 0)

    def _inside(self, holder: XmlElement, action: Sequence[int], built: dict[str, Add | None], depth: int) -> Add:
        """`built` has the templates that were met, with None for those that are not finished."""
        checkpoint()
        require_within(depth, MAX_DEPTH, f"{holder.place}: the depth of the DAG")
        holder.holding(*_PARTS)
        manager, element = self._manager, holder.one(*_PARTS)
        if element.tag == "Terminal":
            return manager.constant(element.numbers(1, probabilities=self._probabilities)[0])
        if element.tag == "Node":
            variable = self._variable_of(element)
            edges = self._edges_of(element, variable)
            if variable.slot < 0:
                edge = edges.get(action[variable.slot])
                return manager.zero if edge is None else self._inside(edge, action, built, depth + 1)
            children = [manager.zero] * len(variable.values)
            for value, edge in edges.items():
                children[value] = self._inside(edge, action, built, depth + 1)
            return manager.branch(variable.slot, children)
        if element.attribute("type") != "template":
            return self._abbreviated(element)
        if (name := element.attribute("idref")) not in self._templates:
            element.fail(f"expected the id of a template, found {quoted(name)}{suggestion(name, self._templates)}")
        if name not in built:
            built[name] = None
            built[name] = self._inside(self._templates[name], action, built, depth + 1)
        if (diagram := built[name]) is None:
            element.fail(f"the template {quoted(name)} is part of itself")
        return diagram

    def _edges_of(self, node: XmlElement, variable: DeclaredName) -> dict[int, XmlElement]:
        if node not in self._edges:
            edges = self._edges[node] = {}
            for edge in node.holding("Edge"):
                if edges.setdefault(variable.value(edge.attribute("val"), edge), edge) is not edge:
                    edge.fail(f"the edge {quoted(edge.attribute('val'))} of {variable.name} is repeated")
        return self._edges[node]

    def _abbreviated(self, element: XmlElement) -> Add:
        kind = element.choice("type", "deterministic", "persistent", "uniform", "template")
        manager, variable = self._manager, self._variable_of(element)
        if variable.slot < 0 or (kind == "persistent" and variable.role != "a vnameCurr"):
            element.fail(f"{variable.name} cannot be {kind}: it is {variable.role}")
        if kind == "deterministic":
            return manager.indicator(variable.slot, variable.value(element.attribute("val"), element))
        if kind == "persistent":
            return manager.same(variable.slot - manager.n)
        return manager.constant(1 / len(variable.values))
