"""A <CondProb> or a <Func>, as a diagram for each action."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ..._diagrams import Add
from ..._errors import ModelError, quoted, suggestion
from ..._limits import require_within
from ..row_sums import check_sum
from .dags import MAX_DEPTH, DagParameter
from .elements import XmlElement
from .tables import TableParameter
from .variables import DeclaredName, Role, VariableSection


class Conditional(NamedTuple):
    element: XmlElement
    parents: list[DeclaredName]
    defined: list[DeclaredName]
    """One variable, except in the start."""
    diagrams: list[Add]
    """For each action, in the joint manager. Their rows sum to 1."""


def conditionals(
    section: XmlElement, variables: VariableSection, role: Role, parent_roles: Sequence[Role], notes: list[str]
) -> list[Conditional]:
    """Those of a section, which must define each variable of this role once. They come in the variables' order."""
    found: dict[DeclaredName, Conditional] = {}
    for element in section.holding("CondProb"):
        element.holding("Var", "Parent", "Parameter")
        var = element.one("Var")
        if not (words := var.words()) or (words[1:] and role != "a vnamePrev"):
            var.fail(f"expected one name in <Var>, found {len(words)}")
        defined, parents = (
            [variables.named(word, [role], var) for word in words],
            _parents(element, variables, parent_roles),
        )
        diagrams = _diagrams(element, variables, parents, defined)
        conditional = _normalised(Conditional(element, parents, defined, diagrams), variables, notes)
        for variable in defined:
            if (earlier := found.setdefault(variable, conditional)) is not conditional:
                var.fail(f"{variable.name} is defined twice: here and at line {earlier.element.line}")
    for variable in variables.having(role):
        if variable not in found:
            raise ModelError(f"{section.place}: <{section.tag}> has no <CondProb> for {variable.name}")
    return list({found[variable].element: found[variable] for variable in variables.having(role)}.values())


def reward_function(element: XmlElement, variables: VariableSection) -> tuple[str, list[Add]]:
    """Its name, and its diagram for each action in the joint manager."""
    element.holding("Var", "Parent", "Parameter")
    var = element.one("Var")
    if (name := " ".join(var.words())) not in variables.rewards:
        var.fail(f"expected a RewardVar in <Var>, found {quoted(name)}{suggestion(name, variables.rewards)}")
    parents = _parents(element, variables, ["an ActionVar", "a vnamePrev", "a vnameCurr", "an ObsVar"])
    return name, _diagrams(element, variables, parents, [])


def _parents(element: XmlElement, variables: VariableSection, roles: Sequence[Role]) -> list[DeclaredName]:
    if (parent := element.optional("Parent")) is None or parent.words() == ["null"]:
        return []
    return [variables.named(word, roles, parent) for word in parent.words()]


def _diagrams(
    element: XmlElement, variables: VariableSection, parents: list[DeclaredName], defined: list[DeclaredName]
) -> list[Add]:
    """A DAG of the start also defines any other variables that it tests, so they are added to `defined`."""
    parameter, written = element.one("Parameter"), parents + defined
    own = {variable.name: variable for variable in written}
    if len(own) < len(written):
        repeated = next(variable for variable in written if written.count(variable) > 1)
        element.fail(f"{repeated.name} is repeated in the <Var> and <Parent> of this <{element.tag}>")

    def variable_of(node: XmlElement) -> DeclaredName:
        if (name := node.attribute("var")) not in own:
            if not defined or defined[0].role != "a vnamePrev":
                node.fail(f"expected a variable of <Var> or <Parent>, found {quoted(name)}{suggestion(name, own)}")
            own[name] = variables.named(name, ["a vnamePrev"], node)
            defined.append(own[name])
        return own[name]

    reader: TableParameter | DagParameter
    if parameter.choice("type", "TBL", "DD") == "TBL":
        require_within(len(written), MAX_DEPTH, f"{element.place}: the number of variables in the table")
        reader = TableParameter(variables.joint, parameter, written, defined)
    else:
        reader = DagParameter(variables.joint, parameter, variable_of, probabilities=bool(defined))
    slots = [parent.slot for parent in parents if parent.slot < 0]
    kinds = [tuple(action[slot] for slot in slots) for action in variables.joint_actions]
    examples = dict(zip(kinds, variables.joint_actions, strict=True))
    diagrams = {kind: reader.diagram(action) for kind, action in examples.items()}
    return [diagrams[kind] for kind in kinds]


def _normalised(conditional: Conditional, variables: VariableSection, notes: list[str]) -> Conditional:
    """Its errors use the file's own names, as those of `checks.normalised` cannot."""
    element, parents, defined, diagrams = conditional
    by_slot = {variable.slot: variable for variable in variables.by_name.values()}

    def rescaled(diagram: Add) -> Add:
        sums = reduce(Add.sum_over, (variable.slot for variable in defined), diagram)
        worst = max(sums.leaves().tolist(), key=lambda total: abs(total - 1))

        def subject() -> str:
            action = variables.joint_actions[diagrams.index(diagram)]
            row = {x.slot: action[x.slot] for x in parents if x.slot < 0} | variables.joint.witness(sums.equals(worst))
            facts = ", ".join(f"{by_slot[slot].name} = {by_slot[slot].values[value]}" for slot, value in row.items())
            whose = f"{element.place}: the probabilities of {' and '.join(variable.name for variable in defined)}"
            return f"{whose} where {facts}" if facts else whose

        check_sum(worst, subject, notes)
        return diagram / sums

    finished = {diagram: rescaled(diagram) for diagram in dict.fromkeys(diagrams)}
    return conditional._replace(diagrams=[finished[diagram] for diagram in diagrams])
