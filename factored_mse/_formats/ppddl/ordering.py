"""The order in which the atoms are declared, which is also that of the model's diagrams."""

from collections.abc import Iterator, Set

import networkx as nx

from .syntax import Atom, Condition, Each, Effect, Junction, Literal, PlanningTask, When, inner


def ordered(task: PlanningTask, atoms: Set[Atom]) -> list[Atom]:
    """By predicate and then by object, as declared. Predicates that one quantifier ties together go object by object.

    Otherwise (exists (?x) (and (p ?x) (q ?x))) would need a node for every set of objects.
    """
    rank = {predicate: number for number, predicate in enumerate(task.predicates)}
    changing, tied, position = {atom[0] for atom in atoms}, nx.utils.UnionFind(), dict[str, int]()
    wholes = [task.goal, *(When(schema.precondition, schema.effect) for schema in task.schemas)]
    for part in (part for whole in wholes if whole for part in _parts(whole)):
        for variable in part.variables if isinstance(part, Each | Junction) else ():
            mentioned = (each.atom for each in _parts(part) if isinstance(each, Literal))
            places = {atom[0]: atom.index(variable) for atom in mentioned if atom[0] in changing and variable in atom}
            if len(places) > 1:
                tied.union(*places)
                position = places | position
    first = {predicate: min(map(rank.__getitem__, group)) for group in tied.to_sets() for predicate in group}

    def key(atom: Atom) -> tuple[int, ...]:
        predicate, objects = atom[0], [task.objects[name] for name in atom[1:]]
        if predicate not in first:
            return rank[predicate], *objects
        return first[predicate], objects[position[predicate] - 1], rank[predicate], *objects

    return sorted(atoms, key=key)


def _parts(whole: Condition | Effect) -> Iterator[Condition | Effect]:
    yield whole
    if isinstance(whole, When):
        yield from _parts(whole.condition)
    for part in whole.parts if isinstance(whole, Junction) else inner(whole):
        yield from _parts(part)
