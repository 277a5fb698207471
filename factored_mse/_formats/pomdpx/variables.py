"""The <Variable> section, and the names that its variables get in the model."""

import itertools
import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..._diagrams import Manager
from ..._errors import quoted, suggestion
from ..._limits import MAX_ACTIONS, MAX_VALUES, MAX_VARIABLES, require_within
from ..._model.names import Names, printable
from ..._model.observations import joint_manager
from .elements import XmlElement

Role = Literal["an ActionVar", "a vnamePrev", "a vnameCurr", "an ObsVar"]

_PIECE = re.compile(r"[A-Z]?[^\W\d_A-Z]+|.")
_NUMBERED_FROM = {"StateVar": "s", "ObsVar": "o", "ActionVar": "a"}


@dataclass(frozen=True, eq=False)
class DeclaredName:
    """A variable as the file's tables call it."""

    name: str
    role: Role
    values: tuple[str, ...]
    slot: int
    """Its diagram variable in the joint manager. The action variables have negative ones, so they sort first."""

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {value: number for number, value in enumerate(self.values)}

    def value(self, word: str, element: XmlElement) -> int:
        if word not in self.numbers:
            element.fail(f"expected a value of {self.name}, found {quoted(word)}{suggestion(word, self.values)}")
        return self.numbers[word]


class VariableSection:
    def __init__(self, section: XmlElement, has_observation_tables: bool) -> None:
        declared = section.holding("StateVar", "ObsVar", "ActionVar", "RewardVar")
        require_within(len(declared), MAX_VARIABLES, f"{section.place}: the number of variables")
        _require_distinct_names(declared)
        states, sensors, actions, rewards = (
            [each for each in declared if each.tag == tag] for tag in ("StateVar", "ObsVar", "ActionVar", "RewardVar")
        )
        if not states or not actions:
            section.one("ActionVar" if states else "StateVar")
        self.rewards = [each.attribute("vname") for each in rewards]
        shown = [each.choice("fullyObs", "false", "true", "0", "1") in ("true", "1") for each in states]
        self.is_mdp = all(shown)
        self.revealed = [] if self.is_mdp else [x for x, is_shown in enumerate(shown) if is_shown]
        if self.is_mdp and not has_observation_tables:
            sensors = []

        values, choices = tuple(map(_values, states)), list(map(_values, actions))
        require_within(math.prod(map(len, choices)), MAX_ACTIONS, f"{section.place}: the number of actions")
        seen = {each.attribute("vname"): _values(each) for each in sensors}
        variables = _state_names(states, list(seen))
        self.names = Names(variables, values, tuple(map(" + ".join, itertools.product(*choices))))
        self.joint_actions = list(itertools.product(*(range(len(own)) for own in choices)))
        """For each action, the value of each action variable, which its slot indexes."""
        seen |= {variables[x]: values[x] for x in self.revealed}
        if not seen and not self.is_mdp:
            seen = {"observation": ("nothing",)}
        self.observed = Names(tuple(seen), tuple(seen.values()), ())
        """The ObsVars, and then the state variables that are revealed."""
        self.manager = Manager(self.names.arities)
        self.joint = joint_manager(self.manager, self.observed.arities)

        n, following = len(states), self.joint.next
        listed: list[tuple[list[XmlElement], str, Role, Sequence[tuple[str, ...]], int]] = [
            (actions, "vname", "an ActionVar", choices, -len(actions)),
            (states, "vnamePrev", "a vnamePrev", values, 0),
            (states, "vnameCurr", "a vnameCurr", values, following(0)),
            (sensors, "vname", "an ObsVar", self.observed.values, following(n)),
        ]
        self.by_name = {
            each.attribute(key): DeclaredName(each.attribute(key), role, own[i], first + i)
            for elements, key, role, own, first in listed
            for i, each in enumerate(elements)
        }

    def having(self, *roles: Role) -> list[DeclaredName]:
        return [variable for variable in self.by_name.values() if variable.role in roles]

    def named(self, name: str, roles: Sequence[Role], element: XmlElement) -> DeclaredName:
        variable = self.by_name.get(name)
        if variable is None or variable.role not in roles:
            others = (each.name for each in self.having(*roles))
            hint = f", which is {variable.role}" if variable else suggestion(name, others)
            element.fail(f"expected {' or '.join(roles)} in <{element.tag}>, found {quoted(name)}{hint}")
        return variable


def _require_distinct_names(declared: list[XmlElement]) -> None:
    taken = set[str]()
    for element in declared:
        for key in ("vnamePrev", "vnameCurr") if element.tag == "StateVar" else ("vname",):
            if len((name := element.attribute(key)).split()) != 1 or name == "null" or not printable(name):
                element.fail(f"expected a name for {key}, found {quoted(name)}")
            if name in taken:
                element.fail(f"{quoted(name)} is repeated: it is already the name of a variable")
            taken.add(name)


def _values(variable: XmlElement) -> tuple[str, ...]:
    variable.holding("NumValues", "ValueEnum")
    element = variable.one("NumValues", "ValueEnum")
    words, subject = element.words(), f"{element.place}: the number of values"
    if element.tag == "NumValues":
        if not re.fullmatch(r"[0-9]{1,30}", count := " ".join(words)) or not int(count):
            element.fail(f"expected a whole number from 1 up in <NumValues>, found {quoted(count)}")
        require_within(int(count), MAX_VALUES, subject)
        return tuple(f"{_NUMBERED_FROM[variable.tag]}{number}" for number in range(int(count)))
    require_within(len(words), MAX_VALUES, subject)
    if not words:
        element.fail("expected names in <ValueEnum>, found none")
    for word, uses in Counter(words).items():
        if word in ("*", "-") or not printable(word):
            element.fail(f"expected the name of a value, found {quoted(word)}")
        if uses > 1:
            element.fail(f"{quoted(word)} is repeated: it is already the name of a value")
    return tuple(words)


def _state_names(states: list[XmlElement], observed: list[str]) -> tuple[str, ...]:
    """Each one's stem, unless that could be taken for another variable."""
    own = [each.attribute("vnamePrev") for each in states]
    stems = [_stem(now, each.attribute("vnameCurr")) or now for now, each in zip(own, states, strict=True)]
    uses = Counter([*stems, *own, *observed])
    return tuple(stem if uses[stem] == 1 else now for stem, now in zip(stems, own, strict=True))


def _stem(now: str, following: str) -> str | None:
    """The words and digits with which both names begin, or else end: robot, of robot_0 and robot_1."""
    for step in (1, -1):
        pairs = zip(_PIECE.findall(now)[::step], _PIECE.findall(following)[::step], strict=False)
        shared = [piece for piece, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)]
        if (stem := "".join(shared[::step]).strip("_-.")) and stem[0].isalpha():
            return stem
    return None
