"""From the sections of a POMDPX file to a model."""

from collections.abc import Sequence

import networkx as nx

from ..._compile.assembly import assemble, revised
from ..._compile.observations import checked_observations
from ..._diagrams import Add
from ..._errors import ModelError, blaming
from ..._limits import checkpoint
from ..._model.model import Model, Term
from ..._model.observations import Observations, moved
from ..._model.timing import Timing
from .elements import XmlElement
from .functions import conditionals, reward_function
from .variables import VariableSection

_SECTIONS = "Description Discount Variable InitialStateBelief StateTransitionFunction ObsFunction RewardFunction"


def translated(root: XmlElement, discount: float | None, horizon: int | None, ends: bool, notes: list[str]) -> Model:
    root.holding(*_SECTIONS.split())
    timing = _timing(root, discount, horizon, ends)
    sensing = root.optional("ObsFunction")
    variables = VariableSection(root.one("Variable"), bool(sensing and sensing.children))
    start, moving = _start(root, variables, notes), root.one("StateTransitionFunction")
    tables = conditionals(moving, variables, "a vnameCurr", ["an ActionVar", "a vnamePrev", "a vnameCurr"], notes)
    model = assemble(
        variables.names,
        variables.manager,
        timing,
        cpts=list(zip(*(_narrowed(table.diagrams, variables) for table in tables), strict=True)),
        reward=[],
        costs=[[] for _ in variables.names.actions],
        goal=variables.manager.zero if ends else None,
        start=start,
        rows="exact",
        place=lambda _: moving.place,
    )
    observations = _observations(root, variables, notes) if variables.observed.variables else None
    costs = _costs(root.one("RewardFunction"), variables, model, observations)
    return revised(model, costs=costs, observations=None if variables.is_mdp else observations)


def _narrowed(diagrams: Sequence[Add], variables: VariableSection) -> list[Add]:
    return moved(diagrams, variables.joint, variables.manager)


def _timing(root: XmlElement, discount: float | None, horizon: int | None, ends: bool) -> Timing:
    is_needed = discount is None and horizon is None and not ends
    element = root.one("Discount") if is_needed else root.optional("Discount")
    own = element.numbers(1, probabilities=False)[0] if element else 1.0
    with blaming(element.place if element and discount is None else root.source):
        return Timing.checked(own if discount is None else discount, horizon, ends=ends)


def _start(root: XmlElement, variables: VariableSection, notes: list[str]) -> list[Add] | None:
    if variables.is_mdp and root.optional("InitialStateBelief") is None:
        return None
    section = root.one("InitialStateBelief")
    factors = conditionals(section, variables, "a vnamePrev", ["a vnamePrev"], notes)
    graph = nx.DiGraph((parent.name, x.name) for each in factors for parent in each.parents for x in each.defined)
    if not nx.is_directed_acyclic_graph(graph):
        cycle = [name for name, _ in nx.find_cycle(graph)]
        path = " -> ".join([*cycle, cycle[0]])
        raise ModelError(f"{section.place}: the variables of the start depend on each other in a cycle: {path}")
    return _narrowed([factor.diagrams[0] for factor in factors], variables)


def _observations(root: XmlElement, variables: VariableSection, notes: list[str]) -> Observations:
    joint, names, observed = variables.joint, variables.names, variables.observed
    section = root.one("ObsFunction") if variables.having("an ObsVar") else root.optional("ObsFunction")
    tables = conditionals(section, variables, "an ObsVar", ["an ActionVar", "a vnameCurr"], notes) if section else []
    columns = [table.diagrams for table in tables]
    for x in variables.revealed:
        slot = joint.next(len(names.variables) + len(columns))
        shown = joint.branch(joint.next(x), [joint.indicator(slot, value) for value in range(names.arities[x])])
        columns.append([shown] * len(names.actions))
    cpts = list(zip(*columns, strict=True)) or [(joint.one,)] * len(names.actions)
    return checked_observations(names, observed, joint, cpts, revealed=variables.revealed, rows="exact")


def _costs(
    section: XmlElement, variables: VariableSection, model: Model, observations: Observations | None
) -> list[list[Term]]:
    """For each action and <Func>, minus the mean of the reward over the observation and the next state."""
    manager, costs = model.manager, [list[Term]() for _ in model.costs]
    children_first = model.dependencies.summing_orders(range(manager.n))
    for element in section.holding("Func"):
        name, diagrams = reward_function(element, variables)
        if observations is not None:
            slots = list(map(observations.slot, range(len(observations.names.variables))))
            by_action = zip(diagrams, observations.cpts, strict=True)
            diagrams = [_mean(reward, list(zip(slots, cpts, strict=True))) for reward, cpts in by_action]
        for action, reward in enumerate(_narrowed(diagrams, variables)):
            mean = _mean(reward, [(manager.next(x), model.cpts[action][x]) for x in children_first[action]])
            costs[action].append(Term(-mean, name, apart=True))
    return costs


def _mean(f: Add, cpts: Sequence[tuple[int, Add]]) -> Add:
    """Over these diagram variables, each with its CPT, children first."""
    checkpoint()
    tested = set(f.support())
    for slot, cpt in cpts:
        if slot in tested:
            f = f.sum_product(cpt, slot)
            tested = set(f.support())
    return f
