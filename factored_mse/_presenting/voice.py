"""How to speak of a value: as a reward, as a cost, or as a probability."""

from .._model.phrases import Units
from .._objectives import Objective
from .._solving.records import Outlook
from .numbers import number, percent, significant, with_unit

STEPS = Units()


class Voice:
    """Of rewards."""

    total, each, sign = "Value", "Q", 1
    """The headings of a value and of a Q; and what they are multiplied by to be shown."""
    best, unit, column = "the highest expected reward,", "", "Worth"
    weighs_topics = True
    """Whether values differ by the model's own topics, and not just by arriving."""
    must_arrive = False
    """Whether an action that risks never arriving has no value."""
    preferred = "one that ends the run soonest"
    alike, no_loss = "as good in the end", "loses nothing"

    def __init__(self, objective: Objective, coarse: bool, units: Units) -> None:
        self._objective, self._about = objective, "about " * coarse
        self.has_unit = self.weighs_topics and units.value is not None
        self._unit = units.value if self.has_unit else None

    def with_unit(self, difference: str) -> str:
        return with_unit(difference, self._unit) if self._unit else difference + self.unit

    def amount(self, value: float, decimals: int) -> str:
        return self._about + with_unit(number(self.sign * value, decimals), self._unit)

    def worth(self, value: float, decimals: int) -> str:
        """To follow an action's name and a comma."""
        return f"worth {self.amount(value, decimals)}"

    def is_worth(self, value: float, decimals: int) -> str:
        """To follow its name."""
        return f"is worth {self.amount(value, decimals)}"

    def objective_lines(self) -> list[str]:
        aim, reason = self._objective.aim, self._objective.reason
        return [f"Objective: {self.best} {aim}{f', since {reason}' if reason else ''}."] if aim else []


class CostVoice(Voice):
    total, each, sign = "Expected cost", "cost", -1
    best, unit, column = "the least expected cost of", " in cost", "Cost"
    must_arrive = True

    def worth(self, value: float, decimals: int) -> str:
        return f"costing {self.amount(value, decimals)}"

    def is_worth(self, value: float, decimals: int) -> str:
        return f"costs {self.amount(value, decimals)}"


class ProbabilityVoice(Voice):
    total, each = "Probability", "probability"
    best, weighs_topics = "the highest probability of", False
    unit, column = " in probability", "Probability"
    preferred, alike = "the cheapest, and then the quickest", "as likely to arrive"
    no_loss = "is as likely to arrive as any, whatever it costs,"

    def worth(self, value: float, decimals: int) -> str:
        return f"arriving with probability {self.amount(value, decimals)}"

    def is_worth(self, value: float, decimals: int) -> str:
        return f"arrives with probability {self.amount(value, decimals)}"


def voice_of(objective: Objective, value: float = 0.0, *, coarse: bool = False, units: Units = STEPS) -> Voice:
    """A cost that comes out as a gain is better told as a reward."""
    voices = {"reward": Voice, "cost": CostVoice if value <= 0 else Voice, "probability": ProbabilityVoice}
    return voices[objective.units](objective, coarse, units)


def how_often(probability: float, beside: float | None = None) -> str:
    """Of an arrival that is not sure."""
    if not 0 < probability < 1 - 1e-11:
        return "almost always" if probability else "never"
    return f"{percent(probability, beside)} of the time" if probability > 1e-9 else "almost never"


def arrival(outlook: Outlook, units: Units = STEPS, beside: float | None = None) -> str:
    """After "It"."""
    steps = (
        f"{round(outlook.steps):,}" if abs(outlook.steps - round(outlook.steps)) < 1e-6 else significant(outlook.steps)
    )
    taken = f"1 {units.step}" if outlook.steps == 1 else f"{steps} {units.steps} on average"
    if outlook.sure:
        return f"arrives for sure, in {taken}"
    if not outlook.probability:
        return "never arrives"
    return f"arrives {how_often(outlook.probability, beside)}; a run takes {taken}"
