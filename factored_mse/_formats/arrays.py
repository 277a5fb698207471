"""Flat MDPs as arrays, in pymdptoolbox's convention (docs/arrays.md): P[a][s, t] and R[s, a].

scipy is imported where it is used, to keep it out of start-up.
"""

import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile.assembly import assemble
from .._compile.checks import AUTHOR_ROUNDING, PROGRAM_ROUNDING
from .._diagrams import Add, Floats, Manager
from .._errors import InputError, MemoryLimitError, ModelError, ModelWarning, quoted
from .._limits import MAX_ACTIONS, MAX_VALUES, checkpoint, current_budget, progress, require_within, reserving
from .._model.model import Model, Term
from .._model.names import Names, printable, spelt
from .._model.objective import Objective

Matrix = Any
"""A numpy array, or one of scipy's sparse arrays or matrices."""

_BYTES_A_BRANCH = 12
"""4 in its node, and twice that while a table is listed."""
_BYTES_A_NONZERO = 40


def model_from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    discount: float,
    horizon: int | None = None,
    states: Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    start: str | int | ArrayLike | None = None,
) -> Model:
    """A model with the one variable `state`. It shares no memory with the arguments, and never changes them."""
    objective = Objective.checked(discount, horizon)
    progress("reading the arrays")
    given = _transition_matrices(transitions)
    state_names = _names(states, given[0].shape[0], "states")
    names = Names(("state",), (state_names,), _names(actions, len(given), "actions"))
    notes: list[str] = []
    with reserving(_BYTES_A_NONZERO * sum(map(_nonzeros, given))):
        matrices = [_stochastic(names, action, matrix, notes) for action, matrix in enumerate(given)]
        del notes[1:]
        expected = _expected_rewards(names, rewards, matrices, notes)
        first = None if start is None else _start_distribution(names, start)
        manager = Manager(names.arities)
        cpts = _cpts(manager, matrices)
    by_state = expected.ndim == 1
    model = assemble(
        names,
        manager,
        objective,
        cpts=[[cpt] for cpt in cpts],
        reward=[Term(manager.table([0], expected))] if by_state else [],
        costs=[[] if by_state else [Term(manager.table([0], -expected[:, a]))] for a in range(len(cpts))],
        start=None if first is None else [manager.table([0], first)],
        rows="exact",
    )
    for note in notes:
        warnings.warn(note, ModelWarning, stacklevel=3)
    return model


def _is_sparse(given: object) -> bool:
    from scipy.sparse import issparse

    return bool(issparse(given))


def _is_list(given: object) -> bool:
    if isinstance(given, np.ndarray):
        return given.dtype == object and given.ndim == 1
    return isinstance(given, Sequence) and not isinstance(given, str | bytes)


def _numbers(given: Any, what: str) -> Matrix:
    """The same numbers as a dense or sparse array, which may be the caller's own."""
    if np.ma.is_masked(given):
        raise InputError(f"{what} has masked entries: fill them first")
    try:
        array: Matrix = given if _is_sparse(given) else np.asarray(list(given) if _is_list(given) else given)
    except ValueError:
        raise InputError(f"{what} is not an array: its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        found = type(given).__name__ if array.ndim == 0 else f"entries of type {array.dtype.name}"
        raise InputError(f"{what} must be an array of real numbers, not {found}")
    return array


def _stack(given: Any, what: str) -> tuple[Any, tuple[int, ...]]:
    """An array, or a list of arrays of one shape, which are left apart. And the shape of the whole."""
    if not (_is_list(given) and any(_is_sparse(part) or getattr(part, "ndim", 0) >= 2 for part in given)):
        array = _numbers(given, what)
        if _is_sparse(array) and array.ndim > 2:
            raise InputError(f"sparse {what} must be a list with a matrix for each action, not one array")
        return array, array.shape
    parts = [_numbers(part, f"{what}[{a}]") for a, part in enumerate(given)]
    for a, part in enumerate(parts):
        if part.shape != parts[0].shape:
            raise InputError(f"{what}[{a}] has shape {part.shape}, but {what}[0] has shape {parts[0].shape}")
    return parts, (len(parts), *parts[0].shape)


def _transition_matrices(transitions: Any) -> list[Matrix]:
    stack, shape = _stack(transitions, "transitions")
    if len(shape) != 3 or shape[1] != shape[2] or 0 in shape:
        hint = ""
        if len(shape) == 2 and shape[0] == shape[1] > 0:
            hint = "; for a single action, pass [transitions]"
        elif len(shape) == 3 and shape[0] == shape[2] > 0:
            hint = "; if it is (S, A, S), pass np.transpose(transitions, (1, 0, 2))"
        elif len(shape) == 3 and shape[0] == shape[1] > 0:
            hint = "; if it is (S, S, A), pass np.transpose(transitions, (2, 0, 1))"
        raise InputError(f"transitions must have shape (A, S, S), with A and S at least 1, not {shape}{hint}")
    require_within(shape[0], MAX_ACTIONS, "the number of actions")
    require_within(shape[1], MAX_VALUES, "the number of states in the arrays")
    return list(stack)


def _names(given: Iterable[object] | None, count: int, what: str) -> tuple[str, ...]:
    if given is None:
        return tuple(map(str, range(count)))
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | AbstractSet | Mapping):
        raise InputError(f"{what} must be a list of names, in the order of the arrays, not {quoted(given)}")
    names = tuple(map(spelt, given))
    if len(names) != count:
        raise InputError(f"{what} has {len(names):,} names, but the transitions have {count:,} {what}")
    for name, uses in Counter(names).items():
        if uses > 1:
            raise InputError(f"{what} has the name {quoted(name)} more than once")
        if not name or not printable(name):
            raise InputError(f"{what} has the name {quoted(name)}, which is empty or cannot be printed")
    return names


def _nonzeros(matrix: Matrix) -> int:
    return int(matrix.nnz if _is_sparse(matrix) else np.count_nonzero(matrix))


def _own_copy(matrix: Matrix) -> Matrix:
    """As sorted sparse rows of doubles. scipy tidies a matrix in place, even to convert it, so the copy comes first."""
    from scipy.sparse import csr_array

    copy = csr_array(matrix.copy() if _is_sparse(matrix) else matrix.astype(float, copy=False)).astype(float)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def _sources(matrix: Matrix) -> NDArray[np.intp]:
    """The row of each stored entry."""
    return np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))


def _stochastic(names: Names, action: int, given: Matrix, notes: list[str]) -> Matrix:
    """A copy whose rows sum to 1. Its errors speak of rows and columns, as `checks.normalised` cannot."""
    checkpoint()
    matrix, states = _own_copy(given), names.values[0]
    sources, subject = _sources(matrix), f"action {quoted(names.actions[action])}"
    for entry in np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))[:1]:
        raise ModelError(
            f"{subject}: the probability of going from state {quoted(states[sources[entry]])} to state "
            f"{quoted(states[matrix.indices[entry]])} is {matrix.data[entry]:.10g}, but must be from 0 to 1"
        )
    sums = np.bincount(sources, matrix.data, minlength=len(states))
    errors = np.abs(sums - 1)
    row = int(np.argmax(errors > AUTHOR_ROUNDING if errors.max() > AUTHOR_ROUNDING else errors))
    fault = f"{subject}: the probabilities from state {quoted(states[row])} sum to {sums[row]:.10g}"
    if errors[row] > AUTHOR_ROUNDING:
        columns = np.bincount(matrix.indices, matrix.data, minlength=len(states))
        if np.abs(columns - 1).max() <= AUTHOR_ROUNDING:
            fault += ", not 1; the columns do, so the matrix may need to be transposed"
        else:
            fault += ", not 1" + "; a final state needs probability 1 of staying where it is" * bool(sums[row] == 0)
        raise ModelError(fault)
    precision = float(np.finfo(given.dtype).eps) if given.dtype.kind == "f" else 0
    if errors[row] > max(PROGRAM_ROUNDING, 100 * precision):
        notes.append(f"{fault}; all such rows were rescaled")
    matrix.data /= sums[sources]
    return matrix


def _expected_rewards(names: Names, rewards: Any, matrices: list[Matrix], notes: list[str]) -> Floats:
    """R[s] or R[s, a]."""
    stack, shape = _stack(rewards, "rewards")
    states, actions = names.states, len(matrices)
    if shape == (actions, states, states):
        expected = np.column_stack([_expectation(*pair) for pair in zip(matrices, stack, strict=True)])
    elif shape in ((states,), (states, actions)):
        if isinstance(stack, list):
            stack = [part.toarray() if _is_sparse(part) else part for part in stack]
        expected = np.array(stack.toarray() if _is_sparse(stack) else stack, dtype=float)
    else:
        hints = {
            (states, states): "; for rewards by state and next state, pass [rewards] * A",
            (actions,): "; for a reward for each action, pass np.tile(rewards, (S, 1))",
            (states, actions, states): "; if it is (S, A, S), pass np.transpose(rewards, (1, 0, 2))",
            (states, states, actions): "; if it is (S, S, A), pass np.transpose(rewards, (2, 0, 1))",
            (actions, states): "; if it has a row for each action, pass np.transpose(rewards)",
        }
        raise InputError(
            f"rewards must have shape (S,), (S, A) or (A, S, S), with S = {states} and A = {actions}, "
            f"not {shape}{hints.get(shape, '')}"
        )
    for place in np.argwhere(~np.isfinite(expected))[:1]:
        of_action = "".join(f" of action {quoted(names.actions[a])}" for a in place[1:])
        state = quoted(names.values[0][place[0]])
        raise ModelError(f"the reward{of_action} in state {state} is {expected[tuple(place)]}, but must be finite")
    if shape == (actions, states) and states > 1:  # and so S = A
        if _is_list(rewards):
            raise InputError(
                f"rewards is ambiguous: there are {states} states and {actions} actions, so the list may hold a row "
                "for each state (then pass np.array(rewards)) or for each action (then pass np.transpose(rewards))"
            )
        if not np.array_equal(expected, expected.T):
            notes.append(
                f"there are {states} states and {actions} actions, so the shapes cannot confirm the order of the axes: "
                "they were taken as transitions[action, state, next state] and rewards[state, action]"
            )
    return expected


def _expectation(matrix: Matrix, rewards: Matrix) -> Floats:
    """The sum over t of P[s, t] * R[s, t]. It is exact where all that can happen pays alike."""
    checkpoint()
    earned = (_own_copy(rewards) if _is_sparse(rewards) else rewards)[_sources(matrix), matrix.indices].astype(float)
    firsts = matrix.indptr[:-1]
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.add.reduceat(matrix.data * earned, firsts)
    return np.asarray(np.clip(means, np.minimum.reduceat(earned, firsts), np.maximum.reduceat(earned, firsts)))


def _start_distribution(names: Names, start: Any) -> Floats:
    states = names.values[0]
    if isinstance(start, str):
        start = names.value(0, start)
    elif isinstance(start, int | np.integer) and not isinstance(start, bool):
        if str(start) in states and (index := states.index(str(start))) != start:
            raise InputError(
                f"start {start} is ambiguous: a number is an index, but it is also the name of the state at index "
                f"{index}; pass the name as text, such as '{start}'"
            )
        if not 0 <= start < len(states):
            raise InputError(f"start must be an index from 0 to {len(states) - 1}, not {start}")
    else:
        given = _numbers(start, "start")
        if given.shape != (len(states),):
            found = f"shape {given.shape}" if given.shape else quoted(start)
            raise InputError(f"start must be a state's name, its index or {len(states)} probabilities, not {found}")
        weights = np.array(given.toarray() if _is_sparse(given) else given, dtype=float)
        for s in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
            raise ModelError(f"the start gives state {quoted(states[s])} the probability {weights[s]:.10g}")
        if abs(weights.sum() - 1) > AUTHOR_ROUNDING:
            raise ModelError(f"the probabilities of the start sum to {weights.sum():.10g}, not 1")
        return weights
    return np.where(np.arange(len(states)) == int(start), 1.0, 0.0)


def _cpts(manager: Manager, matrices: list[Matrix]) -> list[Add]:
    """Each distinct row is one node, with a branch for every next state however few of them are possible."""
    states = manager.arities[0]
    numbers: dict[tuple[bytes, bytes], int] = {}
    by_action = []
    for matrix in matrices:
        checkpoint()
        targets, ends = matrix.indices.astype(np.int32), matrix.indptr.tolist()
        rows = ((targets[part].tobytes(), matrix.data[part].tobytes()) for part in map(slice, ends, ends[1:]))
        by_action.append([numbers.setdefault(row, len(numbers)) for row in rows])
    budget, branches = current_budget(), len(numbers) * states
    subject = f"the transitions have {len(numbers):,} distinct rows over {states:,} states"
    require_within(branches, 2**30, f"{subject}: the number of branches in their diagrams")
    if budget.used + _BYTES_A_BRANCH * branches > budget.limit:
        raise MemoryLimitError(
            f"{subject}, which as diagrams need about {_BYTES_A_BRANCH * branches / 1e6:,.0f} MB, past the memory "
            f"limit of {budget.limit / 1e6:,.0f} MB; describe the states by several variables, or raise the limit"
        )
    nodes: list[Add] = []
    for next_states, probabilities in numbers:
        progress("reading the arrays", len(nodes) / len(numbers))
        row = np.zeros(states)
        row[np.frombuffer(next_states, np.int32)] = np.frombuffer(probabilities)
        nodes.append(manager.table([manager.next(0)], row))
    return [manager.branch(0, [nodes[number] for number in action]) for action in by_action]
