"""Our names for RDDL's fluents and joint actions, and the way back from them to the simulator's."""

import re
from collections.abc import Mapping, Sequence

BOOLEAN = ("true", "false")
NOOP = "noop"

_AND = " + "


def fluent_name(name: str, objects: Sequence[str]) -> str:
    """Such as alive(x1,y2)."""
    return f"{name}({','.join(objects)})" if objects else name


def action_name(changed: Mapping[str, str]) -> str:
    """From the action fluents that are not at their default, such as reboot(c1) + fan=@high."""
    parts = [name if value == "true" and name != NOOP else f"{name}={value}" for name, value in changed.items()]
    return _AND.join(parts) or NOOP


def changed_by(action: str) -> dict[str, str]:
    """The inverse of `action_name`."""
    parts = [] if action == NOOP else [part.partition("=") for part in action.split(_AND)]
    return {name: value or "true" for name, _, value in parts}


def simulator_name(fluent: str) -> str:
    """Such as alive___x1__y2."""
    return re.sub("[@)]", "", fluent).replace("(", "___").replace(",", "__")


def simulator_value(value: str) -> bool | int | str:
    if value.removeprefix("-").isdigit():
        return int(value)
    return value == "true" if value in BOOLEAN else value.removeprefix("@")
