"""From the entries of T, O and R to a model with listed moves.

scipy is imported where it is used, to keep it out of start-up.
"""

import numpy as np

from ..._compile.assembly import assemble
from ..._compile.observations import checked_observations
from ..._diagrams import Add, Floats, Manager
from ..._errors import quoted
from ..._limits import checkpoint, require_within, reserving
from ..._model.listed import MAX_BRANCHES, ListedMoves, Matrix, sources
from ..._model.model import Model, Term
from ..._model.names import Names
from ..._model.observations import Observations, joint_manager
from ..arrays import row_means
from ..row_sums import check_sum
from .entries import BYTES_A_PLACE, EntryList
from .header import Header
from .tokens import TokenList

_ROW_OF = {"T": "the probabilities of T from state", "O": "the probabilities of O on arriving in state"}
_PLACES_AT_ONCE = 1 << 20


def translated(tokens: TokenList, header: Header, tables: dict[str, EntryList], notes: list[str]) -> Model:
    moves = _matrices(tokens, header, "T", tables["T"], notes)
    sights = _matrices(tokens, header, "O", tables["O"], notes) if "O" in tables else []
    names = Names(("state",), (header.states.names,), header.actions.names)
    manager, sign = Manager(names.arities), 1 if header.is_cost else -1
    means = (_mean_rewards(tables["R"], a, matrix, sights[a] if sights else None) for a, matrix in enumerate(moves))
    return assemble(
        names,
        manager,
        header.timing,
        cpts=ListedMoves(names, manager, moves),
        reward=[],
        costs=[[Term(manager.table([0], sign * mean))] for mean in means],
        goal=manager.zero if header.timing.ends else None,
        start=[manager.table([0], header.start)],
        observations=_observations(names, manager, header, sights) if sights else None,
    )


def _matrices(tokens: TokenList, header: Header, letter: str, table: EntryList, notes: list[str]) -> list[Matrix]:
    """One for each action, with its rows rescaled to sum to 1."""
    from scipy.sparse import csr_array

    actions, states, width = table.shape
    places, values = table.nonzeros(f"{tokens.source}: the number of probabilities in {letter}")
    rows, columns = np.divmod(places, width)
    with reserving(BYTES_A_PLACE * actions * states):
        sums = np.bincount(rows, values, actions * states)
        worst = int(np.argmax(np.abs(sums - 1)))

        def subject() -> str:
            action, state = divmod(worst, states)
            position = table.last_written([action, state])
            return (
                f"{tokens.source if position is None else tokens.at(position)}: "
                f"action {quoted(header.actions.name(action))}: {_ROW_OF[letter]} {quoted(header.states.name(state))}"
            )

        check_sum(float(sums[worst]), subject, notes)
        indices = rows.astype(np.int32), columns.astype(np.int32)
        stacked = csr_array((values / sums[rows], indices), shape=(actions * states, width))
        return [stacked[first : first + states] for first in range(0, actions * states, states)]


def _mean_rewards(rewards: EntryList, action: int, moves: Matrix, sights: Matrix | None) -> Floats:
    """For each state, the mean of R over the next state and the observation. R is read only where it can be earned."""
    with reserving(BYTES_A_PLACE * moves.nnz):
        steps = [np.full(moves.nnz, action), sources(moves), moves.indices]
        if sights is None or not rewards.tests(3):
            return row_means(moves, rewards.at([*steps, np.zeros_like(moves.indices)]))
        at_once, earned = max(_PLACES_AT_ONCE // int(np.diff(sights.indptr).max()), 1), []
        for first in range(0, moves.nnz, at_once):
            seen = sights[moves.indices[first : first + at_once]]
            step = first + sources(seen)
            earned.append(row_means(seen, rewards.at([*(axis[step] for axis in steps), seen.indices])))
        return row_means(moves, np.concatenate(earned))


def _observations(names: Names, manager: Manager, header: Header, sights: list[Matrix]) -> Observations:
    observed = Names(("observation",), (header.observations.names,), ())
    joint, width = joint_manager(manager, observed.arities), header.observations.size
    nodes: dict[tuple[bytes, bytes], Add] = {}

    def node(matrix: Matrix, stored: slice) -> Add:
        columns, values = matrix.indices[stored], matrix.data[stored]
        if (key := (columns.tobytes(), values.tobytes())) not in nodes:
            checkpoint()
            require_within(len(nodes) * width, MAX_BRANCHES, "the number of branches in the diagrams of O")
            row = np.zeros(width)
            row[columns] = values
            nodes[key] = joint.table([joint.next(1)], row)
        return nodes[key]

    def cpt(matrix: Matrix) -> Add:
        checkpoint()
        ends = matrix.indptr.tolist()
        return joint.branch(joint.next(0), [node(matrix, stored) for stored in map(slice, ends, ends[1:])])

    return checked_observations(names, observed, joint, [[cpt(matrix)] for matrix in sights], rows="exact")
