"""Actions and scenarios in words: the model's names, or the domain's phrases where it has them."""

import itertools
from typing import Literal, NamedTuple
from weakref import WeakKeyDictionary

from .._diagrams import Add
from .._model.phrases import Event, Phrases
from .._model.sets import Cube
from .._rewards.breakdown import Breakdown
from .._rewards.components import ARRIVING, GIVING_UP
from .._rewards.scenarios import Scenarios
from .._rewards.topics import stem
from .numbers import listed, with_unit

SHOWN_ALTERNATIVES = 3
_COUNTED_ALTERNATIVES = 300
_PRONOUNS = ("nothing", "none", "anything", "everything")
"""Names that would turn a sentence into another: "nothing is likely to take you home"."""


class Words(NamedTuple):
    kind: Literal["bare", "phrased", "rest", "choice", "abstention"]
    """States by their variables' names or by phrases; all states but some; actions that are taken, or are not."""
    text: str
    """For each kind: "place = home", "you are home" twice, "wade while place = bank", "wade"."""
    label: str
    """For a table: "place = home", "you are home", "choosing wade while place = bank", "going without wade"."""
    noun: str
    """After "avoids": "place = home", "a state where you are home", "choosing wade", "actions other than wade"."""

    @property
    def is_choice(self) -> bool:
        return self.kind in ("choice", "abstention")


class Wording:
    def __init__(self, scenarios: Scenarios, phrases: Phrases) -> None:
        self.scenarios, self.components, self._phrases = scenarios, scenarios.components, phrases
        self.names, self.units = self.components.model.names, phrases.units
        self._selector = self.components.manager.selector
        self._own_actions = frozenset(self.components.earning_actions)
        self._words: dict[int, Words] = {}

    def action(self, action: int) -> str:
        name = self.names.actions[action]
        if action not in self._own_actions and action not in self._phrases.actions:
            return GIVING_UP
        return self._phrases.actions.get(action, f"the action {name}" if name in _PRONOUNS else name)

    def subject(self, action: int) -> str:
        """At the start of a sentence. A phrase gets a capital, but a name is case-sensitive."""
        text = self.action(action)
        is_name = action not in self._phrases.actions and text == self.names.actions[action]
        return text if is_name else text[0].upper() + text[1:]

    def taking(self, action: int) -> str:
        """The same, as something that is done."""
        return self.subject(action) if action in self._phrases.actions else f"Taking {self.action(action)}"

    def why_not(self, action: int) -> str:
        return f"{'What about' if action in self._phrases.actions else 'Why not'} {self.action(action)}?"

    def named_action(self, action: int) -> str:
        name, phrase = self.names.actions[action], self.action(action)
        return phrase if name in (phrase, *phrase.split()) else f"{phrase} ({name})"

    def actions(
        self, actions: list[int] | tuple[int, ...], word: str = "and", *, capital: bool = False, most: int = 6
    ) -> str:
        words = [self.subject(a) if capital and not place else self.action(a) for place, a in enumerate(actions)]
        return listed(words, word, most)

    def steps(self, amount: str) -> str:
        return f"{amount} {self.units.step if amount == '1' else self.units.steps}"

    def worth(self, amount: str) -> str:
        return amount if self.components.is_arrival else with_unit(amount, self.units.value)

    def within(self, steps: int | None) -> str:
        if steps is None:
            return "at some point"
        return f"within the next {steps:,} {self.units.steps}" if steps > 1 else f"in the next {self.units.step}"

    def value(self, x: int, v: int) -> str | None:
        return self._phrases.values.get((x, v))

    def sight(self, variable: str, value: str) -> str:
        """An observation variable's value, as a clause."""
        return self._phrases.observations.get((variable, value), f"{variable} = {value}")

    def phrase(self, scenario: int) -> str | None:
        return self.phrase_for(self.scenarios.indicator(scenario)) if self._phrases.scenarios else None

    def phrase_for(self, states: Add) -> str | None:
        return self._phrases.scenarios.get(states)

    def event_name(self, states: Add) -> str | None:
        return event.name if (event := self._phrases.event_for(states)) else None

    def actions_in(self, members: Add) -> list[int]:
        return self.components.manager.possible_values(members, self._selector)

    def event(self, event: Event) -> str:
        """As a clause."""
        cubes, complete = self.scenarios.cover_of(event.states, 2)
        one_case = self.clause(cubes[0]) if complete and len(cubes) == 1 else None
        return self.phrase_for(event.states) or one_case or event.condition

    def clause(self, cube: Cube) -> str:
        """The state tests, joined by "and". Three or more variables with one value share it."""
        groups: dict[object, list[int]] = {}
        for x in sorted(cube.keys() - {self._selector}):
            plain = len(cube[x]) == 1 and (x, cube[x][0]) not in self._phrases.values
            groups.setdefault(self.names.values[x][cube[x][0]] if plain else x, []).append(x)
        tests: list[str] = []
        for value, variables in groups.items():
            if len(variables) > 2:
                tests.append(self._all_alike(variables, str(value)))
            else:
                tests += (self._part_of_a_clause(x, cube[x], alone=len(cube) == 1) for x in variables)
        has_or = any(self._test(x, values)[1] > 1 for x, values in cube.items() if x != self._selector)
        if tests[1:] and (has_or or any(len(variables) > 2 for variables in groups.values())):
            return f"{', '.join(tests[:-1])}, and {tests[-1]}"
        return listed(tests, most=len(tests))

    def _all_alike(self, variables: list[int], value: str) -> str:
        names = [self.names.variables[x] for x in variables]
        kind, *other_kinds = set(map(stem, names))
        if not other_kinds and len(names) == sum(stem(name) == kind for name in self.names.variables):
            return f"all {len(names)} {kind} variables are {value}"
        return f"{listed(names, most=len(names))} are all {value}"

    def _part_of_a_clause(self, x: int, values: tuple[int, ...], *, alone: bool) -> str:
        variable, names, (text, phrases) = self.names.variables[x], self.names.values[x], self._test(x, values)
        others = [names[v] for v in self._all(x) if v not in values]
        if phrases or len(values) == 1 or len(others) == 1 or self._ranges(x, values):
            return f"either {text}" if phrases > 1 and not alone else text
        if len(others) < len(values):
            return f"{variable} is neither {' nor '.join(others)}"
        return f"{variable} is {'' if alone else 'either '}{listed([names[v] for v in values], 'or', most=len(values))}"

    def choice(self, cube: Cube) -> str:
        """Such as "reboot while load = high", for all the actions that differ only in their objects."""
        every = self._all(self._selector)
        chosen = cube.get(self._selector, tuple(every))
        stems = {stem(self.names.actions[a]) for a in chosen}
        if len(every) > len(chosen) == sum(stem(self.names.actions[a]) in stems for a in every) > len(stems):
            actions = listed(sorted(stems), "or", most=3)
        else:
            actions = self._choice({self._selector: chosen})
        return f"{actions} while {clause}" if (clause := self.clause(cube)) else actions

    def scenario(self, scenario: int) -> Words:
        if scenario not in self._words:
            self._words[scenario] = self._scenario(scenario)
        return self._words[scenario]

    def goes_by_its_name(self, scenario: int) -> bool:
        """Whether it is one side of a named amount that is paid or not, in too many cases to list."""
        part = self.components.parts[self.components.owner[scenario]]
        if self.components.fixed_mass or not (part.named and part.tests_action):
            return False
        most = 2 if self.components.leaves[scenario] else 1
        return len(part.leaves) == 2 and 0 in part.leaves and len(self.scenarios.cover(scenario, 3)[0]) > most

    def _scenario(self, scenario: int) -> Words:
        text, phrased, chooses, shown = self.phrase(scenario), True, False, list[Cube]()
        if text is None and self.components.ending(scenario) == ARRIVING:
            return Words("bare", *["the goal"] * 3)
        if text is None and self.goes_by_its_name(scenario):
            part, leaf = self.components.parts[self.components.owner[scenario]], self.components.leaves[scenario]
            text = (
                f'the {"cost" if part.leaves[0] else "reward"} "{part.name}" {"applies" if leaf else "does not apply"}'
            )
            return Words("phrased", text, text, f"a {self.units.step} in which {text}")
        if text is None:
            cubes, complete = self.scenarios.cover(scenario, _COUNTED_ALTERNATIVES)
            if len(cubes) == 1 and cubes[0].keys() == {self._selector}:
                others = [a for a in self._all(self._selector) if a not in cubes[0][self._selector]]
                if len(others) < len(cubes[0][self._selector]):
                    text = self.actions(others, "or", most=3)
                    return Words("abstention", text, f"going without {text}", f"actions other than {text}")
            if cubes[1:] and (rest := self._all_but(scenario)):
                return Words(
                    "rest",
                    rest,
                    f"all but the {self.units.steps} in which {rest}",
                    f"a state other than one where {rest}",
                )
            shown = cubes[:SHOWN_ALTERNATIVES]
            chooses = any(self._selector in cube for cube in shown)
            phrased = any(self._test(x, cube[x])[1] for cube in shown for x in cube if x != self._selector)
            texts = [self._choice(cube) if chooses else self._state(cube) or "any state" for cube in shown]
            text = texts[0] if len(cubes) == 1 else " or ".join(f"({alternative})" for alternative in texts)
            if len(cubes) > len(shown):
                text += f" and {len(cubes) - len(shown) if complete else 'many'} more"
        if chooses:
            first = shown[0].get(self._selector, ())
            is_phrase = 0 < 2 * len(first) <= len(self.names.actions) and first[0] in self._phrases.actions
            label = text if is_phrase else f"choosing {text}"
            return Words("choice", text, label, label)
        return Words("phrased", text, text, f"a state where {text}") if phrased else Words("bare", text, text, text)

    def _all_but(self, scenario: int) -> str | None:
        """The domain's words for what lies outside it, if that is one case."""
        outside = 1 - self.scenarios.indicator(scenario)
        if self._selector in outside.support() or not (self._phrases.values or self._phrases.scenarios):
            return None
        cubes, complete = self.scenarios.cover_of(outside, 2)
        is_phrased = complete and len(cubes) == 1 and any(self._test(*test)[1] for test in cubes[0].items())
        return self.phrase_for(outside) or (self.clause(cubes[0]) if is_phrased else None)

    def _all(self, x: int) -> range:
        return range(self.components.manager.arities[x])

    def _choice(self, cube: Cube) -> str:
        chosen = cube.get(self._selector, tuple(self._all(self._selector)))
        others = [action for action in self._all(self._selector) if action not in chosen]
        fewer = chosen if len(chosen) <= max(len(others), 2 * bool(others)) else others
        actions = listed([self._phrases.actions.get(a, self.names.actions[a]) for a in fewer], "or", most=3)
        if fewer is others:
            actions = f"any action other than {actions}" if others else "any action"
        state = self._state(cube)
        return f"{actions} while {state}" if state else actions

    def _state(self, cube: Cube) -> str:
        tests = [self._test(x, values) for x, values in sorted(cube.items()) if x != self._selector]
        if not any(phrased for _, phrased in tests):
            return ", ".join(text for text, _ in tests)
        return listed(
            [f"either {text}" if phrased > 1 and tests[1:] else text for text, phrased in tests], most=len(tests)
        )

    def _test(self, x: int, values: tuple[int, ...]) -> tuple[str, int]:
        """The words, and how many phrases they join."""
        variable, names = self.names.variables[x], self.names.values[x]
        others, phrases, negations = (
            [v for v in self._all(x) if v not in values],
            self._phrases.values,
            self._phrases.negations,
        )
        is_phrased = all((x, v) in phrases for v in values)
        if all((x, v) in negations for v in others) and (len(others) < len(values) or not is_phrased):
            return " and ".join(negations[x, v] for v in others), 1
        if is_phrased and len(values) <= max(3, len(others)):
            has_and = any(" and " in phrases[x, v] for v in values)
            return (", or " if has_and else " or ").join(phrases[x, v] for v in values), len(values)
        if ranges := self._ranges(x, values):
            return ranges, 0
        if len(others) < len(values):
            return ", ".join(f"{variable} != {names[v]}" for v in others), 0
        return f"{variable} = {' or '.join(names[v] for v in values)}", 0

    def _ranges(self, x: int, values: tuple[int, ...]) -> str | None:
        """Runs of neighbouring numbers, where that is shorter than listing them or the others."""
        variable, names, numbers = self.names.variables[x], self.names.values[x], self.names.numbers(x)
        if numbers is None or len(values) < 2 or len(set(numbers)) < len(numbers):
            return None
        ascending, members = sorted(self._all(x), key=numbers.__getitem__), set(values)
        runs = [list(run) for inside, run in itertools.groupby(ascending, members.__contains__) if inside]
        if len(runs) > 1 and len(runs) >= min(len(values), len(names) - len(values)):
            return None

        def told(first: int, last: int) -> str:
            if first == last:
                return f"{variable} = {names[first]}"
            if first == ascending[0]:
                return f"{variable} <= {names[last]}"
            return (
                f"{variable} >= {names[first]}"
                if last == ascending[-1]
                else f"{names[first]} <= {variable} <= {names[last]}"
            )

        text = " or ".join(told(run[0], run[-1]) for run in runs)
        return f"({text})" if runs[1:] else text


_wordings = WeakKeyDictionary[Breakdown, Wording]()


def wording_of(breakdown: Breakdown) -> Wording:
    """It remembers each scenario's words, so one is kept for as long as the breakdown is."""
    if breakdown not in _wordings:
        _wordings[breakdown] = Wording(breakdown.scenarios, breakdown.phrases)
    return _wordings[breakdown]
