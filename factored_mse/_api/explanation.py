"""An explanation as users see it."""

from collections.abc import Callable
from typing import Any, Self

from .._errors import InputError
from .._presenting import html
from .._presenting.advice_json import Json


def _copied(data: Any) -> Any:
    """A deep copy of JSON. A certificate can hold millions of frequencies, which `deepcopy` would visit one by one."""
    if isinstance(data, dict):
        flat = {float}.issuperset(map(type, data.values()))
        return data.copy() if flat else {key: _copied(entry) for key, entry in data.items()}
    return list(map(_copied, data)) if isinstance(data, list) else data


class Report:
    """Text for people and data for programs. The slower part of the data is worked out when first wanted."""

    def __init__(
        self,
        text: str,
        summary: Json,
        details: Callable[[], Json] | None = None,
        shown: Callable[[], str] | None = None,
    ) -> None:
        self._text, self._data, self._details, self._shown = text, summary, details, shown

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        if (details := self._details) is not None:
            self._data, self._details = self._data | details(), None
        data: Json = _copied(self._data)
        return data

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return html.for_a_notebook(self._shown()) if self._shown else html.plain(self._text)

    def __reduce__(self) -> tuple[type[Self], tuple[str, Json]]:
        return type(self), (self._text, self.to_dict())


class _Advice(Report):
    """A report about the action at one state."""

    @property
    def state(self) -> dict[str, str]:
        """The state that it is about, in full."""
        if "state" not in self._data:
            raise InputError("this answer is about a belief, not a state: see its `belief`")
        return dict(self._data["state"])

    @property
    def belief(self) -> dict[str, dict[str, float]] | None:
        """If it is about a belief, the probability of each value of each variable."""
        marginals: dict[str, dict[str, float]] | None = _copied(self._data.get("belief"))
        return marginals

    @property
    def action(self) -> str | Any:
        """None when no step is left, or the run has ended."""
        return None if self._data["action"] is None else str(self._data["action"])

    @property
    def tied(self) -> list[str]:
        """The actions that cannot be told from it, itself included, in declared order."""
        return list(self._data["tied"])

    @property
    def value(self) -> float:
        """That of the state."""
        return float(self._data["value"])


class Explanation(_Advice):
    """The proof that an action is best at a state. Print it for the sentences; `to_dict` gives the certificate."""

    @property
    def terms(self) -> list[dict[str, Any]]:
        """The stated scenarios, strongest first, as in the certificate."""
        return [dict(term) for term in self._data["terms"]]

    @property
    def sufficient(self) -> bool:
        """Whether the terms prove that the action beats every action outside `tied`."""
        return bool(self._data["sufficient"])

    @property
    def optimal(self) -> bool:
        """Whether they do, and nothing is tied with it."""
        return bool(self._data["optimal"])

    @property
    def max_loss(self) -> float:
        """The most that taking the action here can lose."""
        return float(self._data["max_loss"])


class Why(_Advice):
    """What sets the advice apart from its rivals. Print it for the sentences; `to_dict` gives the figures."""
