"""The question `explain`: the proof of an action, and its contrast with one rival."""

from dataclasses import dataclass

from .._diagrams import Floats
from .._options import limited, whole
from .._rewards.breakdown import Breakdown
from .._values.values import CountedValues, Risk
from .._values.verdict import Decision
from .contrast import WhyNot, why_not
from .evidence import Evidence
from .proof import BoundKind, Proof, minimal_proof, shortened

MAX_STEPS = 10_000


@dataclass(frozen=True)
class Certificate:
    proof: Proof
    rival: int | None
    """The one that was asked about."""
    against: WhyNot | None
    """None if the rival has no Q."""
    risks: tuple[Risk, ...]
    steps: dict[int, Floats]
    """After the action and after a rival, the probability of each scenario at each step: steps by scenarios."""

    @property
    def decision(self) -> Decision:
        return self.proof.evidence.decision

    @property
    def scenarios(self) -> list[int]:
        """Those that it speaks of."""
        return (self.against and self.against.scenarios) or self.proof.scenarios


def explain(
    values: CountedValues,
    decision: Decision,
    breakdown: Breakdown,
    *,
    bound: BoundKind = "paper",
    max_terms: int | None = None,
    rival: int | None = None,
    steps: int | None = None,
) -> Certificate:
    evidence = Evidence.of(values, decision, breakdown)
    proof, series = minimal_proof(evidence, bound), {}
    if max_terms is not None:
        proof = shortened(proof, whole(max_terms, "max_terms", 1))
    if steps is not None:
        count = limited(steps, "steps", 1, MAX_STEPS)
        sides = (decision.action, decision.rival if rival is None else rival)
        sides_with_q = (action for action in sides if action is not None and action in decision.q)
        series = {a: values.step_by_step(decision.where, breakdown.components, [a], count)[0] for a in sides_with_q}
    if rival is None:
        return Certificate(proof, None, None, (), series)
    risks = values.setbacks(decision, [rival] * (rival in decision.beaten), rival).risks
    return Certificate(proof, rival, why_not(evidence, rival) if rival in decision.q else None, risks, series)
