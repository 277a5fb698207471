"""Plan ten years of care for a patient with type 2 diabetes, one quarter at a time.

At each visit the clinic keeps the treatment, steps it up or steps it down, and may add coaching or a glucose sensor.
Stronger treatment lowers blood sugar, which spares the kidneys, the eyes and the heart. But it costs more, and insulin
can cause a severe hypo, a rare collapse from low blood sugar. Health is priced in dollars, at 50,000 for a year in full
health, so that it can be weighed against what care costs.

Our own model. Its figures are illustrative, come from no clinical data, and are no medical advice.
"""

import factored_mse as fm

_SUGAR = {"tight": "under 6.5%", "good": "about 7%", "raised": "about 8%", "high": "about 9%", "very_high": "over 10%"}
_TREATMENTS = {"diet": "diet alone", "metformin": "metformin", "two_drugs": "two drugs", "insulin": "insulin"}
_CHANGES = {"keep": "keeping the treatment", "step_up": "stepping up", "step_down": "stepping down"}
_SUPPORT = {"none": "", "coach": " with coaching", "sensor": " with a sensor"}
_ADHERENCE = ["poor", "fair", "good"]
_ORGAN = ["healthy", "damaged", "failing"]
_HARM = {"tight": 0.7, "good": 1, "raised": 1.7, "high": 2.8, "very_high": 4.5}  # How sugar multiplies each risk.
_HYPO = {"diet": 0.0, "metformin": 0.0003, "two_drugs": 0.002, "insulin": 0.012}  # The chance in a quarter.
_ALIVE = "alive = true"


def build(*, quarters: int = 40, sensor_cost: float = 450.0) -> fm.MDP:
    """Later quarters are discounted by 3% a year. `sensor_cost` is for a quarter."""
    model = fm.Builder(discount=0.9925, horizon=quarters)
    model.variable("alive", [True, False], start=True)
    model.variable("sugar", list(_SUGAR), start="high")
    model.variable("treatment", list(_TREATMENTS), start="two_drugs")
    model.variable("adherence", _ADHERENCE, start="fair")
    model.variable("kidneys", _ORGAN, start="damaged")
    model.variable("eyes", _ORGAN, start="healthy")
    model.variable("heart_disease", [False, True], start=False)
    model.variable("frail", [False, True], start=False)
    model.variable("past_hypo", [False, True], start=False)
    model.variable("hypo", [False, True], start=False)
    actions = {f"{change}+{support}": (change, support) for change in _CHANGES for support in _SUPPORT}
    for name in actions:
        model.action(name)
    _add_the_course(model, actions)
    _add_what_counts(model, actions, sensor_cost)
    model.phrases(_PHRASES | {"actions": {name: _CHANGES[c] + _SUPPORT[s] for name, (c, s) in actions.items()}})
    return model.build()


def _add_the_course(model: fm.Builder, actions: dict[str, tuple[str, str]]) -> None:
    def those(part: str) -> list[str]:
        return [name for name, parts in actions.items() if part in parts]

    treatments = list(_TREATMENTS)
    model.precondition(those("step_up"), f"treatment != insulin & {_ALIVE}")
    model.precondition(those("step_down"), f"treatment != diet & {_ALIVE}")
    model.cpt("treatment", lambda treatment: _moved(treatments, treatment, 1, 1), action=those("step_up"))
    model.cpt("treatment", lambda treatment: _moved(treatments, treatment, -1, 1), action=those("step_down"))
    model.cpt("adherence", lambda adherence: _moved(_ADHERENCE, adherence, -1, 0.12), when=_ALIVE)
    model.cpt("adherence", lambda adherence: _moved(_ADHERENCE, adherence, 1, 0.5), when=_ALIVE, action=those("coach"))
    model.cpt("sugar", _sugar, when=_ALIVE)
    model.cpt("kidneys", lambda kidneys, sugar: _moved(_ORGAN, kidneys, 1, 0.006 * _HARM[sugar]), when=_ALIVE)
    model.cpt("eyes", lambda eyes, sugar: _moved(_ORGAN, eyes, 1, 0.008 * _HARM[sugar]), when=_ALIVE)
    model.cpt("heart_disease", lambda sugar: _chance(0.004 * _HARM[sugar]), when=f"heart_disease = false & {_ALIVE}")
    model.cpt("frail", lambda hypo: _chance(0.15 if hypo else 0.005), when=f"frail = false & {_ALIVE}")
    model.cpt("past_hypo", lambda past_hypo, hypo: past_hypo or hypo)
    parents = ["alive", "treatment'", "sugar", "frail", "past_hypo"]
    model.cpt("hypo", lambda *state: _chance(_hypo(*state)), given=parents)
    model.cpt("hypo", lambda *state: _chance(0.4 * _hypo(*state)), given=parents, action=those("sensor"))
    model.cpt("alive", _survival, when=_ALIVE)


def _add_what_counts(model: fm.Builder, actions: dict[str, tuple[str, str]], sensor_cost: float) -> None:
    model.reward("staying alive", 12_500, when=_ALIVE)
    model.reward("severe hypos", -9_000, when="hypo = true")
    model.reward("kidney disease", {"healthy": 0, "damaged": -600, "failing": -9_000}, given="kidneys", when=_ALIVE)
    model.reward("eyesight", {"healthy": 0, "damaged": -400, "failing": -3_500}, given="eyes", when=_ALIVE)
    model.reward("heart disease", -2_500, when=f"heart_disease = true & {_ALIVE}")
    model.reward("frailty", -2_000, when=f"frail = true & {_ALIVE}")
    prices = {"diet": 0, "metformin": 30, "two_drugs": 350, "insulin": 900}
    for change, shift in ("keep", 0), ("step_up", 1), ("step_down", -1):
        paid = {now: prices[max(_moved(list(prices), now, shift, 1))] for now in prices}
        changing = [name for name, parts in actions.items() if change in parts]
        model.cost(paid, given="treatment", action=changing, when=_ALIVE, name="the cost of drugs")
    for support, price in ("coach", 300), ("sensor", sensor_cost):
        model.cost(price, action=[f"{change}+{support}" for change in _CHANGES], name="the cost of support")


def _chance(p: float) -> dict[bool, float]:
    return {True: p, False: 1 - p}


def _moved(levels: list[str], now: str, shift: int, p: float) -> dict[str, float]:
    then = levels[min(max(levels.index(now) + shift, 0), len(levels) - 1)]
    return {then: 1.0} if then == now or p == 1 else {then: p, now: 1 - p}


def _sugar(sugar: str, treatment_next: str, adherence: str) -> dict[str, float]:
    """It drifts towards the level that the treatment can hold, if it is taken."""
    levels = list(_SUGAR)
    held = {"diet": 5, "metformin": 4, "two_drugs": 3, "insulin": 1}[treatment_next] + 1 - _ADHERENCE.index(adherence)
    gap = held - levels.index(sugar)
    return _moved(levels, sugar, 1 if gap >= 0 else -1, 0.05 if gap == 0 else min(0.35 * abs(gap), 0.8))


def _hypo(alive: bool, treatment: str, sugar: str, frail: bool, past_hypo: bool) -> float:
    return alive * _HYPO[treatment] * {"tight": 2.2, "good": 1.3}.get(sugar, 0.8) * (1 + frail) * (1 + 1.5 * past_hypo)


def _survival(kidneys: str, heart_disease: bool, frail: bool, hypo: bool) -> dict[bool, float]:
    return _chance(1 - 0.002 - 0.02 * (kidneys == "failing") - 0.008 * heart_disease - 0.006 * frail - 0.02 * hypo)


_PHRASES = {
    "units": {"step": ["quarter", "quarters"], "value": "dollars"},
    "events": {
        "a severe hypo": {"when": "hypo = true", "within": 12},
        "kidney failure": "kidneys = failing",
        "death": "alive = false",
    },
    "values": {
        "alive": {"true": "the patient is alive", "false": "the patient has died"},
        "sugar": {level: f"HbA1c is {words}" for level, words in _SUGAR.items()},
        "treatment": {name: f"the treatment is {words}" for name, words in _TREATMENTS.items()}
        | {f"not {name}": f"the treatment is not {words}" for name, words in _TREATMENTS.items()},
        "adherence": {level: f"adherence is {level}" for level in _ADHERENCE}
        | {f"not {level}": f"adherence is not {level}" for level in _ADHERENCE},
        "kidneys": {level: f"the kidneys are {level}" for level in _ORGAN}
        | {f"not {level}": f"the kidneys are not {level}" for level in _ORGAN},
        "eyes": {level: f"the eyes are {level}" for level in _ORGAN}
        | {f"not {level}": f"the eyes are not {level}" for level in _ORGAN},
        "heart_disease": {"true": "the patient has heart disease", "false": "the patient has no heart disease"},
        "frail": {"true": "the patient is frail", "false": "the patient is not frail"},
        "past_hypo": {"true": "there has been an earlier hypo", "false": "there has been no earlier hypo"},
        "hypo": {"true": "the patient has a severe hypo", "false": "there is no hypo this quarter"},
    },
}
