"""Building a model in Python (docs/building.md)."""

import itertools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import networkx as nx
import numpy as np

from .._compile import checks, tabulating
from .._compile.assembly import assemble
from .._compile.goals import with_goal
from .._compile.moves import Layers, moves_of
from .._compile.observation_rules import joined, observation_rule, observations_from
from .._compile.tabulating import Cpt, Parent, Rule, Scope
from .._diagrams import Add, Floats, Manager
from .._errors import Error, InputError, ModelError, ModelWarning, quoted, suggestion
from .._formats.files import PathLike, read_toml
from .._limits import MAX_ACTIONS, MAX_VALUES, MAX_VARIABLES, require_within
from .._model.model import Precondition, Term
from .._model.names import Names, printable, spelt
from .._model.observations import Observations
from .._model.ordering import order_for
from .._model.phrases import Phrases
from .._model.timing import Timing
from .._rewards.components import Components
from .._rewards.topics import find_topics
from .mdp import MDP

Value = str | int | bool
# Mapping is invariant in its keys, so anything narrower than Any would refuse a dict[str, float].
Outcome = Value | Mapping[Any, float]
CptRule = Outcome | Mapping[Any, Any] | Callable[..., Any]
NumberRule = float | Mapping[Any, float] | Callable[..., float]
NameOrNames = str | Iterable[str]

_EVERY_ACTION = None
_Rules = dict[int | None, dict[int, Layers]]
"""By action and variable. A later rule overrides the earlier ones where it applies."""


class Builder:
    """Declare variables and actions, give their rules, and call `build`. A name is declared before it is used.

    A rule is a function of its parents, a table keyed by their values (a tuple for several), or a constant.
    `given` names the parents. It defaults to a function's parameters without defaults, where `x_next` stands for
    `x'`, the value of x at the next step. `when`, a condition such as "x = a & y != b", confines a rule to some
    states; it may test any number of variables, since their values are not enumerated.

    Each call checks and copies its arguments. It raises InputError (ModelError, ParseError) or LimitError,
    and then leaves the builder as it was. A discount of 1 needs a horizon or a goal.
    """

    def __init__(self, *, discount: float = 1.0, horizon: int | None = None) -> None:
        self._timing = Timing.checked(discount, horizon, ends=True)
        """Only `build` can tell whether there is a goal."""
        self._scope = Scope(Names((), (), ()), ())
        self._actions: dict[str, int] = {}
        self._start: dict[int, Floats] = {}
        self._cpts: _Rules = {_EVERY_ACTION: {}}
        self._observed = Scope(Names((), (), ()), ())
        self._observation_cpts: _Rules = {_EVERY_ACTION: {}}
        self._rewards: dict[str, Rule] = {}
        self._costs: dict[int | None, list[tuple[Rule, str | None]]] = defaultdict(list)
        self._preconditions: dict[int, list[Rule]] = defaultdict(list)
        self._goals: list[Rule] = []
        self._phrases: dict[str, dict[str, Any]] = {}

    def variable(self, name: str, values: Iterable[Value], *, start: Outcome | None = None) -> None:
        """Declare a variable with this `name` and these `values`, in order.

        `start` is a value or a {value: probability} mapping. If any variable has one, the others start uniformly.
        """
        scope = self._extended(self._scope, "variable", name, values)
        if start is not None:
            name, value_names = scope.names.variables[-1], scope.names.values[-1]
            with _about(subject := f"the start of {name}"):
                possible = tabulating.distribution(Names((name,), (value_names,), ()), 0, start)
            probabilities = np.array([possible.get(value, 0.0) for value in range(len(value_names))])
            _warn_of_rounding(subject, probabilities.sum(keepdims=True))
            self._start[len(self._scope.declared)] = probabilities
        self._scope = scope

    def observation(self, name: str, values: Iterable[Value]) -> None:
        """Declare an observation variable with this `name` and these `values`. `observe` says how it is drawn.

        The model is then a POMDP: its state is hidden, and only the observations are seen, after each action.
        """
        self._observed = self._extended(self._observed, "observation", name, values)

    def action(self, name: str, *, cost: float = 0.0) -> None:
        """Declare an action with this `name` and a constant `cost`. Among equals, the first declared is advised."""
        name, action = _new_name(name, "an action", self._actions), len(self._actions)
        require_within(action + 1, MAX_ACTIONS, "the number of actions")
        with _about(f"the cost of {name}"):
            amount = tabulating.finite(cost)
        if amount:
            self._costs[action].append((Rule((), np.array([amount])), None))
        self._actions[name], self._cpts[action], self._observation_cpts[action] = action, {}, {}

    def cpt(
        self,
        variable: str,
        rule: CptRule,
        *,
        given: NameOrNames | None = None,
        action: NameOrNames | None = None,
        when: str | None = None,
    ) -> None:
        """Give the next value of `variable`. The outcomes of the `rule` are values, or {value: probability} mappings.

        Without `action` this is the default, which an action's own rules override. A rule with `when` overrides
        the earlier ones in those states only. Where no rule applies, the variable keeps its value.
        A mapping is a table if `given` names a parent, and a distribution otherwise.
        """
        if variable in self._observed.names.variables:
            raise InputError(f"{variable} is an observation, so its rule is given with observe")
        scope, x, actions = self._scope, self._scope.variable(variable), self._chosen(action)
        with _about(subject := f"the CPT of {variable}{self._under(actions)}"):
            parents = _parents_of_outcome(scope, x, rule, given)
            self._refuse_second_rule(self._cpts, x, actions, when)
            self._refuse_cycles(x, parents, actions)
            tabulated = scope.cpt(x, rule, parents, when)
        _warn_of_rounding(subject, tabulated.sums)
        for a in actions:
            self._cpts[a][x] = (*self._cpts[a].get(x, ()), tabulated)

    def observe(
        self,
        observation: str,
        rule: CptRule,
        *,
        given: NameOrNames | None = None,
        action: NameOrNames | None = None,
        when: str | None = None,
    ) -> None:
        """Give the value that an `observation` shows after an action. `rule`, `given` and `action` are as for `cpt`.

        As there, the parent `x_next` or `x'` is the state arrived in, while `x` and `when` test the state left.
        An observation that was declared earlier may be a parent too.
        Where no rule applies, every value is equally likely, so nothing is learnt.

        >>> model = fm.Builder(discount=0.9)
        >>> model.variable("ill", [False, True], start={False: 0.8, True: 0.2})
        >>> model.observation("result", ["negative", "positive"])
        >>> model.action("test")
        >>> chances = {False: {"negative": 0.9, "positive": 0.1}, True: "positive"}
        >>> model.observe("result", chances, given="ill'", action="test")
        >>> round(model.build().belief().after("test", "positive").probability("ill = true"), 3)
        0.714
        """
        known = self._observed.names.variables
        if observation not in known:
            hint = suggestion(observation, known) or "; declare it first, with observation"
            raise InputError(f"there is no observation {quoted(observation)}{hint}")
        states, j, actions = self._scope, known.index(observation), self._chosen(action)
        with _about(subject := f"the observation {observation}{self._under(actions)}"):
            parents = _parents_of_outcome(joined(states, self._observed), len(states.declared) + j, rule, given)
            self._refuse_second_rule(self._observation_cpts, j, actions, when)
            tabulated = observation_rule(states, self._observed, j, rule, parents, when)
        _warn_of_rounding(subject, tabulated.sums)
        for a in actions:
            self._observation_cpts[a][j] = (*self._observation_cpts[a].get(j, ()), tabulated)

    def reward(self, name: str, rule: NumberRule, *, given: NameOrNames | None = None, when: str | None = None) -> None:
        """Add a component with this `name` to the reward of the current state.

        The `rule` gives a number from the parents `given`. It is 0 where `when` does not hold.
        """
        name = _new_name(name, "a reward", self._rewards)
        with _about(f"the reward {name}"):
            self._rewards[name] = self._of_current_state(rule, given, when, tabulating.finite)

    def cost(
        self,
        rule: NumberRule,
        *,
        given: NameOrNames | None = None,
        action: NameOrNames | None = None,
        when: str | None = None,
        name: str | None = None,
    ) -> None:
        """Add to the cost of one `action`, of several, or by default of all. A horizon's last state pays no cost.

        `rule`, `given` and `when` are as for `reward`. Costs that have one `name` are one component, and one topic.
        """
        actions, name = self._chosen(action), None if name is None else _new_name(name, "a cost", ())
        with _about(f"the cost{f' {name}' if name else ''}{self._under(actions)}"):
            tabulated = self._of_current_state(rule, given, when, tabulating.finite)
        for a in actions:
            self._costs[a].append((tabulated, name))

    def precondition(
        self,
        action: NameOrNames,
        condition: str | Mapping[Any, bool] | Callable[..., bool],
        *,
        given: NameOrNames | None = None,
    ) -> None:
        """Allow an `action`, or several, only where a `condition` holds: a text, or a rule over the parents `given`.

        Several preconditions must all hold.
        """
        actions = self._numbers(action)
        with _about(f"the precondition of {self._listed(actions)}"):
            tabulated = self._condition(condition, given)
        for a in actions:
            self._preconditions[a].append(tabulated)

    def goal(
        self, condition: str | Mapping[Any, bool] | Callable[..., bool], *, given: NameOrNames | None = None
    ) -> None:
        """End the run where a `condition` holds: a text, or a rule over the parents `given`. Several are alternatives.

        A goal state earns nothing, not even its reward. With a goal, a run also ends where no action is allowed.
        """
        with _about("the goal"):
            tabulated = self._condition(condition, given)
            if not tabulated.table.any():
                raise ModelError("no state meets it")
        self._goals.append(tabulated)

    def phrases(self, phrases: Mapping[str, Any] | PathLike) -> None:
        """Give the domain's own words, as a mapping or a TOML file. Later `phrases` replace earlier ones."""
        if not isinstance(phrases, Mapping | str) and not hasattr(phrases, "__fspath__"):
            raise InputError(f"phrases are a mapping or the path of a TOML file, not {quoted(phrases)}")
        tables = phrases if isinstance(phrases, Mapping) else read_toml(phrases)
        with _about("phrases" if isinstance(phrases, Mapping) else str(phrases)):
            Phrases.checked(self._names, self._scope.manager, tables)
        self._phrases = _merged(self._phrases, tables)

    def build(self) -> MDP:
        """The model so far. Later calls on the builder do not change it."""
        names = self._names
        if not names.variables or not names.actions:
            raise ModelError(f"a model needs at least one {'action' if names.variables else 'variable'}")
        by_action = (*self._cpts.values(), *self._observation_cpts.values())
        layers = (rule for own in by_action for rules in own.values() for rule in rules)
        costs_and_guards = [rule for rules in self._costs.values() for rule, _ in rules], *self._preconditions.values()
        rules = itertools.chain[Rule | Cpt](layers, self._rewards.values(), self._goals, *costs_and_guards)
        manager = Manager(names.arities, order=order_for(names, {rule.when for rule in rules if rule.when}))
        actions = range(len(names.actions))

        @cache
        def function(rule: Rule) -> Add:
            return rule.diagram(names, manager)

        start = [manager.table([x], probabilities) for x, probabilities in self._start.items()]
        costs = [(*self._costs[_EVERY_ACTION], *self._costs[a]) for a in actions]
        model = assemble(
            names,
            manager,
            self._timing,
            cpts=moves_of(names, manager, [[_layers(self._cpts, a, x) for x in range(manager.n)] for a in actions]),
            reward=[Term(function(rule), name) for name, rule in self._rewards.items()],
            costs=[[Term(function(rule), name, apart=name is not None) for rule, name in terms] for terms in costs],
            preconditions=[
                [Precondition(function(rule), _described(names, rule)) for rule in self._preconditions[a]]
                for a in actions
            ],
            goal=manager.zero if self._goals else None,
            start=start or None,
            phrases=_merged({}, self._phrases),
            observations=self._observations(names, manager),
        )
        if self._goals:
            model = with_goal(model, 1 - manager.sum(map(function, self._goals)).equals(0))
        if self._phrases.get("topics"):
            with _about("phrases"):
                find_topics(Components(model, "costs"), Phrases.checked(names, manager, model.phrases).topics)
        return MDP(model)

    def __repr__(self) -> str:
        return f"<Builder: variables {quoted(list(self._scope.names.variables))}, actions {quoted([*self._actions])}>"

    @property
    def _names(self) -> Names:
        return _names_in(self._scope, tuple(self._actions))

    def _extended(self, scope: Scope, kind: str, name: str, values: Iterable[Value]) -> Scope:
        """The scope with one more variable."""
        known = scope.names
        name = _new_name(name, "a variable", self._scope.names.variables)
        name = _new_name(name, "an observation", self._observed.names.variables)
        if name.endswith("'"):
            raise InputError(f"{quoted(name)} cannot be declared: a prime marks the next step")
        require_within(len(known.variables) + 1, MAX_VARIABLES, f"the number of {kind}s")
        with _about(f"{kind} {name}"):
            declared, value_names = _values(values)
        return Scope(Names((*known.variables, name), (*known.values, value_names), ()), (*scope.declared, declared))

    def _observations(self, names: Names, manager: Manager) -> Observations | None:
        observed, rules = _names_in(self._observed, ()), self._observation_cpts
        if not (numbers := range(len(observed.variables))):
            return None
        if lacking := [observed.variables[j] for j in numbers if not any(j in own for own in rules.values())]:
            raise ModelError(f"the observation {lacking[0]} has no rule; give it one with observe")
        layers = [[_layers(rules, a, j) for j in numbers] for a in range(len(names.actions))]
        return observations_from(names, observed, manager, layers)

    def _numbers(self, action: NameOrNames) -> list[int]:
        several = dict.fromkeys(tabulating.one_or_several(action, "action"))
        if not several:
            raise InputError("action must be a name or a list of names, not an empty list")
        return [self._actions[name] if name in self._actions else self._names.action(name) for name in several]

    def _chosen(self, action: NameOrNames | None) -> Sequence[int | None]:
        return [_EVERY_ACTION] if action is None else self._numbers(action)

    def _listed(self, actions: Sequence[int | None]) -> str:
        names = [next(itertools.islice(self._actions, a, None)) for a in actions[:3] if a is not None]
        return ", ".join(names) + (f" and {len(actions) - 3} more" if actions[3:] else "")

    def _under(self, actions: Sequence[int | None]) -> str:
        return "" if actions[0] is _EVERY_ACTION else f" under {self._listed(actions)}"

    def _of_current_state(
        self, rule: object, given: NameOrNames | None, when: str | None, entry: Callable[[object], float]
    ) -> Rule:
        parents = self._scope.parents(rule, given)
        if later := [self._scope.names.variables[p.variable] for p in parents if p.same_step]:
            raise ModelError(f"it tests the next-step variable {later[0]}', but must depend on the current state only")
        if not parents and isinstance(rule, Mapping):
            raise InputError("a table needs given=, to name the variables of its keys")
        return self._scope.tabulated(rule, parents, when, entry)

    def _condition(self, condition: object, given: NameOrNames | None) -> Rule:
        if not isinstance(condition, str):
            return self._of_current_state(condition, given, None, tabulating.truth)
        if given is not None:
            raise InputError("a condition names its own variables, so it takes no given=")
        return self._of_current_state(True, None, condition, tabulating.truth)

    def _refuse_second_rule(self, rules: _Rules, x: int, actions: Sequence[int | None], when: str | None) -> None:
        if when is None and (twice := [a for a in actions if x in rules[a]]):
            raise ModelError(f"it is already given{self._under(twice)}; only a rule with when= may follow another one")

    def _refuse_cycles(self, x: int, parents: Sequence[Parent], actions: Sequence[int | None]) -> None:
        """Refuse same-step parents of x that themselves depend on x."""
        added = [(parent.variable, x) for parent in parents if parent.same_step]
        if not added:
            return
        defaults = self._cpts[_EVERY_ACTION]
        if actions[0] is _EVERY_ACTION:
            heirs = [a for a, own in self._cpts.items() if own and (x not in own or own[x][0].when is not None)]
            actions = [_EVERY_ACTION, *heirs]
        for a in actions:
            layers = ((y, rule) for y in {*defaults, *self._cpts[a]} - {x} for rule in _layers(self._cpts, a, y))
            graph = nx.DiGraph([*added, *((p.variable, y) for y, rule in layers for p in rule.parents if p.same_step)])
            if not nx.is_directed_acyclic_graph(graph):
                cycle = [self._scope.names.variables[y] + "'" for y, _ in nx.find_cycle(graph, x)]
                path = " -> ".join([*cycle, cycle[0]])
                raise ModelError(f"next-step variables would depend on each other in a cycle{self._under([a])}: {path}")


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """Name what was being declared in our own errors. Those from a user's function come with a note, and pass."""
    try:
        yield
    except Error as error:
        if hasattr(error, "__notes__"):
            raise
        raise type(error)(f"{subject}: {error}") from None


def _names_in(scope: Scope, actions: tuple[str, ...]) -> Names:
    integers = frozenset(x for x, given in enumerate(scope.declared) if {*map(type, given)} != {str})
    return Names(scope.names.variables, scope.names.values, actions, integers)


def _layers(rules: _Rules, action: int | None, x: int) -> Layers:
    """The rules for x under an action, from the bottom up."""
    own = rules[action].get(x, ())
    if action is _EVERY_ACTION or (own and own[0].when is None):
        return own
    return (*rules[_EVERY_ACTION].get(x, ()), *own)


def _parents_of_outcome(scope: Scope, x: int, rule: object, given: NameOrNames | None) -> tuple[Parent, ...]:
    parents = scope.parents(rule, given)
    if not parents and isinstance(rule, Mapping) and tabulating.could_be_table(scope.names.values[x], rule):
        raise InputError(f"{quoted(rule)} needs given= if it is a table, or floats such as 1.0 if it is a distribution")
    return parents


def _described(names: Names, precondition: Rule) -> str:
    if precondition.when is not None:
        return f"its precondition {quoted(' '.join(precondition.when.split()))}"
    parents = ", ".join(names.variables[parent.variable] for parent in precondition.parents)
    return f"its precondition on {parents}" if parents else "its precondition"


def _new_name(name: object, what: str, taken: Iterable[str]) -> str:
    if not isinstance(name, str) or not name.strip() or not printable(name):
        raise InputError(f"the name of {what} must be some printable text, not {quoted(name)}")
    if spelt(name) in taken:
        raise InputError(f"{quoted(name)} is repeated: it is already the name of {what}")
    return spelt(name)


def _values(values: Iterable[Value]) -> tuple[tuple[Value, ...], tuple[str, ...]]:
    """The values as given, and their names."""
    if not isinstance(values, Iterable) or isinstance(values, str | bytes | set | frozenset):
        raise InputError(f"the values must be in order, as in a list or a range, not {quoted(values)}")
    declared = tuple(itertools.islice(values, MAX_VALUES + 1))
    if not declared:
        raise InputError("it needs at least one value")
    require_within(len(declared), MAX_VALUES, "the number of values read so far")
    names: dict[str, None] = {}
    for value in declared:
        if not tabulating.is_value(value):
            raise InputError(f"a value must be a string, an integer or a bool, not {quoted(value)}")
        names[_new_name(spelt(value), "a value", names)] = None
    return declared, tuple(names)


def _warn_of_rounding(subject: str, sums: Floats) -> None:
    if len(rounded := sums[(sums != 0) & (abs(sums - 1) > checks.PROGRAM_ROUNDING)]):
        warnings.warn(f"{subject}: a row sums to {rounded[0]:.10g} and was rescaled", ModelWarning, stacklevel=3)


def _merged(old: Mapping[str, Any], new: Mapping[Any, Any]) -> dict[str, Any]:
    """Nested tables as plain data. New entries go last, since the last phrase for a set of states is the one used."""
    merged = dict(old)
    for key, entry in new.items():
        before = merged.pop(spelt(key), {})
        if isinstance(entry, Mapping):
            merged[spelt(key)] = _merged(before if isinstance(before, Mapping) else {}, entry)
        elif isinstance(entry, str):
            merged[spelt(key)] = str(entry)
        else:
            merged[spelt(key)] = list(map(str, entry)) if isinstance(entry, Iterable) else int(entry)
    return merged
