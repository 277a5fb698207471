"""Flat MDPs as arrays, in pymdptoolbox's convention (docs/arrays.md): P[a][s, t] and R[s, a].

scipy is imported where it is used, to keep it out of start-up.
"""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._compile.assembly import assemble, require_sound_names
from .._compile.checks import AUTHOR_ROUNDING, PROGRAM_ROUNDING
from .._compile.goals import with_goal
from .._diagrams import Floats, Manager
from .._errors import InputError, ModelError, ModelWarning, quoted
from .._limits import MAX_ACTIONS, MAX_ARRAY_STATES, checkpoint, progress, require_within, reserving
from .._model.listed import ListedMoves, sources
from .._model.model import Model, Precondition, Term
from .._model.names import Names, printable, spelt
from .._model.timing import Timing
from .array_states import described, goal_mask, is_one_state, state_number

Matrix = Any
"""A numpy array, or one of scipy's sparse arrays or matrices."""

_BYTES_A_NONZERO = 40
_NOT_FORBIDDEN = "the rule that its reward is above -inf"
_HAS_A_ROW = "the rule that it has transitions"


def model_from_arrays(
    transitions: Any,
    rewards: Any,
    *,
    discount: float,
    horizon: int | None = None,
    states: Iterable[object] | None = None,
    actions: Iterable[object] | None = None,
    variables: Mapping[str, Iterable[object]] | None = None,
    start: str | int | Mapping[str, object] | ArrayLike | None = None,
    goal: Any = None,
) -> Model:
    """The model shares no memory with the arguments, and never changes them."""
    timing = Timing.checked(discount, horizon, ends=goal is not None)
    progress("reading the arrays")
    given = _transition_matrices(transitions)
    by_variable = _variables(variables, states, given[0].shape[0])
    names = Names(tuple(by_variable), tuple(by_variable.values()), _names(actions, len(given), "actions"))
    require_sound_names(names, listed=True)
    manager, notes = Manager(names.arities), list[str]()
    arrived = np.zeros(names.states, dtype=bool) if goal is None else goal_mask(names, manager, goal)
    with reserving(_BYTES_A_NONZERO * sum(map(_nonzeros, given))):
        matrices, stack = list(map(_own_copy, given)), _reward_stack(names, rewards)
        forbidden = _forbidden(stack, matrices)
        rowless = [arrived & (np.diff(matrix.indptr) == 0) for matrix in matrices]
        for action, matrix in enumerate(matrices):
            matrix = _idle(matrix, forbidden[:, action] | rowless[action])
            matrices[action] = _stochastic(names, action, matrix, given[action].dtype, notes)
        del notes[1:]
        expected = _expected_rewards(names, stack, matrices, forbidden)
        _check_axes(rewards, stack, notes)
        first = None if start is None else _start_distribution(names, start)
    table, by_state = partial(manager.table, range(manager.n)), expected.ndim == 1
    model = assemble(
        names,
        manager,
        timing,
        cpts=ListedMoves(names, manager, matrices),
        reward=[Term(table(expected))] if by_state else [],
        costs=[[] if by_state else [Term(table(-expected[:, a]))] for a in range(len(given))],
        preconditions=[
            [
                Precondition(table(~where), _NOT_FORBIDDEN),
                *([Precondition(table(~empty), _HAS_A_ROW)] if empty.any() else []),
            ]
            for where, empty in zip(forbidden.T, rowless, strict=True)
        ],
        goal=None if goal is None else manager.zero,
        start=None if first is None else [table(first)],
    )
    for note in notes:
        warnings.warn(note, ModelWarning, stacklevel=3)
    return model if goal is None else with_goal(model, table(arrived))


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
    require_within(shape[1], MAX_ARRAY_STATES, "the number of states in the arrays")
    return list(stack)


def _variables(variables: object, states: Iterable[object] | None, count: int) -> dict[str, tuple[str, ...]]:
    if variables is None:
        return {"state": _names(states, count, "states")}
    if states is not None:
        raise InputError("give states or variables, not both")
    if not isinstance(variables, Mapping) or not variables:
        raise InputError(f"variables must map each variable's name to its values, not {quoted(variables)}")
    values = {name: _names(given, None, f"variable {quoted(name)}") for name, given in variables.items()}
    if (product := math.prod(map(len, values.values()))) != count:
        sizes = " x ".join(str(len(given)) for given in values.values())
        raise InputError(f"the variables make {sizes} = {product:,} states, but the transitions have {count:,}")
    return values


def _names(given: Iterable[object] | None, count: int | None, what: str) -> tuple[str, ...]:
    if given is None and count is not None:
        return tuple(map(str, range(count)))
    if not isinstance(given, Iterable) or isinstance(given, str | bytes | AbstractSet | Mapping):
        raise InputError(f"{what} must be a list of names, in the order of the arrays, not {quoted(given)}")
    names = tuple(map(spelt, given))
    if count not in (None, len(names)):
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

    checkpoint()
    copy = csr_array(matrix.copy() if _is_sparse(matrix) else matrix.astype(float, copy=False)).astype(float)
    copy.sum_duplicates()
    copy.eliminate_zeros()
    return copy


def _idle(matrix: Matrix, forbidden: NDArray[np.bool_]) -> Matrix:
    """Whatever the rows of a forbidden action held, they now stay where they are."""
    from scipy.sparse import diags_array

    if not forbidden.any():
        return matrix
    matrix.data[forbidden[sources(matrix)]] = 0
    return _own_copy(matrix + diags_array(forbidden.astype(float)))


def _stochastic(names: Names, action: int, matrix: Matrix, dtype: np.dtype[Any], notes: list[str]) -> Matrix:
    """Rescales the rows to sum to 1. Its errors speak of rows and columns, as `checks.normalised` cannot."""
    rows, subject = sources(matrix), f"action {quoted(names.actions[action])}"
    for entry in np.flatnonzero(~np.isfinite(matrix.data) | (matrix.data < 0))[:1]:
        raise ModelError(
            f"{subject}: the probability of going from state {described(names, rows[entry])} to state "
            f"{described(names, matrix.indices[entry])} is {matrix.data[entry]:.10g}, but must be from 0 to 1"
        )
    sums = np.bincount(rows, matrix.data, minlength=names.states)
    errors = np.abs(sums - 1)
    row = int(np.argmax(errors > AUTHOR_ROUNDING if errors.max() > AUTHOR_ROUNDING else errors))
    fault = f"{subject}: the probabilities from state {described(names, row)} sum to {sums[row]:.10g}"
    if errors[row] > AUTHOR_ROUNDING:
        columns = np.bincount(matrix.indices, matrix.data, minlength=names.states)
        if np.abs(columns - 1).max() <= AUTHOR_ROUNDING:
            fault += ", not 1; the columns do, so the matrix may need to be transposed"
        else:
            fault += ", not 1" + "; a final state needs probability 1 of staying where it is" * bool(sums[row] == 0)
        raise ModelError(fault)
    precision = float(np.finfo(dtype).eps) if dtype.kind == "f" else 0
    if errors[row] > max(PROGRAM_ROUNDING, 100 * precision):
        notes.append(f"{fault}; all such rows were rescaled")
    matrix.data /= sums[rows]
    return matrix


def _reward_stack(names: Names, rewards: Any) -> Floats | list[Matrix]:
    """R[s] or R[s, a] as our own array, or for each action a matrix R[s, t]."""
    stack, shape = _stack(rewards, "rewards")
    states, actions = names.states, len(names.actions)
    if shape == (actions, states, states):
        return [_own_copy(part) if _is_sparse(part) else part for part in stack]
    if shape in ((states,), (states, actions)):
        if isinstance(stack, list):
            stack = [part.toarray() if _is_sparse(part) else part for part in stack]
        return np.array(stack.toarray() if _is_sparse(stack) else stack, dtype=float)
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


def _forbidden(stack: Floats | list[Matrix], matrices: list[Matrix]) -> NDArray[np.bool_]:
    """By state and action. By transition, -inf counts where it can happen, and anywhere in a row of no transitions."""
    forbidden = np.zeros((matrices[0].shape[0], len(matrices)), dtype=bool)
    if not isinstance(stack, list):
        return stack == -np.inf if stack.ndim == 2 else forbidden
    for where, matrix, rewards in zip(forbidden.T, matrices, stack, strict=True):
        if matrix.nnz:
            where[sources(matrix)[rewards[sources(matrix), matrix.indices] == -np.inf]] = True
        empty = np.flatnonzero(np.diff(matrix.indptr) == 0)
        where[empty] = (rewards[empty] == -np.inf).sum(axis=1) > 0
    return forbidden


def _expected_rewards(
    names: Names, stack: Floats | list[Matrix], matrices: list[Matrix], forbidden: NDArray[np.bool_]
) -> Floats:
    """R[s] or R[s, a]. A forbidden action gets its state's best reward, so that it adds no scenario."""
    expected = np.column_stack(list(map(_expectation, matrices, stack))) if isinstance(stack, list) else stack
    excused = forbidden if expected.ndim == 2 else False
    for place in np.argwhere(~(np.isfinite(expected) | excused))[:1]:
        of_action = "".join(f" of action {quoted(names.actions[a])}" for a in place[1:])
        raise ModelError(
            f"the reward{of_action} in state {described(names, place[0])} is {expected[tuple(place)]}, "
            + "but must be finite"
            + ", or -inf to forbid the action" * (expected.ndim == 2)
        )
    if not forbidden.any():
        return expected
    best = expected.max(axis=1, keepdims=True, initial=-np.inf, where=~forbidden)
    return np.where(forbidden, np.nan_to_num(best, neginf=0), expected)


def _check_axes(given: Any, stack: Floats | list[Matrix], notes: list[str]) -> None:
    if isinstance(stack, list) or stack.ndim == 1 or not 1 < (size := len(stack)) == stack.shape[1]:
        return
    if _is_list(given):
        raise InputError(
            f"rewards is ambiguous: there are {size} states and {size} actions, so the list may hold a row "
            "for each state (then pass np.array(rewards)) or for each action (then pass np.transpose(rewards))"
        )
    if not np.array_equal(stack, stack.T):
        notes.append(
            f"there are {size} states and {size} actions, so the shapes cannot confirm the order of the axes: "
            "they were taken as transitions[action, state, next state] and rewards[state, action]"
        )


def _expectation(matrix: Matrix, rewards: Matrix) -> Floats:
    """The sum over t of P[s, t] * R[s, t]."""
    return row_means(matrix, rewards[sources(matrix), matrix.indices].astype(float))


def row_means(matrix: Matrix, earned: Floats) -> Floats:
    """The mean in each row of what its stored entries earn. It is exact where all that can happen pays alike."""
    checkpoint()
    firsts = matrix.indptr[:-1]
    with np.errstate(invalid="ignore", over="ignore"):
        means = np.add.reduceat(matrix.data * earned, firsts)
    return np.asarray(np.clip(means, np.minimum.reduceat(earned, firsts), np.maximum.reduceat(earned, firsts)))


def _start_distribution(names: Names, start: Any) -> Floats:
    count = names.states
    if is_one_state(start):
        return np.where(np.arange(count) == state_number(names, start, "start"), 1.0, 0.0)
    given = _numbers(start, "start")
    if given.shape != (count,):
        found = f"shape {given.shape}" if given.shape else quoted(start)
        raise InputError(f"start must be a state's name, its index or {count} probabilities, not {found}")
    weights = np.array(given.toarray() if _is_sparse(given) else given, dtype=float)
    for s in np.flatnonzero(~np.isfinite(weights) | (weights < 0))[:1]:
        raise ModelError(f"the start gives state {described(names, int(s))} the probability {weights[s]:.10g}")
    if abs(weights.sum() - 1) > AUTHOR_ROUNDING:
        raise ModelError(f"the probabilities of the start sum to {weights.sum():.10g}, not 1")
    return weights
