"""Gathers the records that each kind of explanation needs, and has it worked out."""

from .._errors import InputError
from .._explaining.evidence import Evidence
from .._explaining.proof import BoundKind, Proof, minimal_proof, shortened
from .._explaining.survey import Findings, Point, sample
from .._limits import progress
from .._model.start import ChosenState
from .._options import limited, whole
from .._rewards.components import Components, Split
from .._solving.records import StepByStep
from .problem import StateLike
from .workspace import Workspace

MAX_STEPS = 10_000
MAX_SURVEYED_STATES = 1_000_000


def evidence_at(
    workspace: Workspace, state: StateLike, steps_left: int | None, components: Components, rival: int | None = None
) -> Evidence:
    region, decision = workspace.decide(state, workspace.steps_to_decide(steps_left))
    if rival is not None and rival not in decision.q:
        name = workspace.problem.names.actions[rival]
        raise InputError(f"{name} is not allowed at this state: its precondition does not hold")
    return region.evidence(decision, components)


def proof_of(evidence: Evidence, bound: BoundKind, max_terms: int | None) -> Proof:
    proof = minimal_proof(evidence, bound)
    return proof if max_terms is None else shortened(proof, whole(max_terms, "max_terms", 1))


def step_by_step(workspace: Workspace, evidence: Evidence, rival: int | None, steps: int | None) -> StepByStep:
    if steps is None:
        return {}
    region = workspace.region_of(evidence.decision.state.values)
    return region.step_by_step(evidence, rival, limited(steps, "steps", 1, MAX_STEPS))


def survey(
    workspace: Workspace, bound: BoundKind, split: Split, steps_left: int | None, all_states: bool, most: int, seed: int
) -> Findings:
    """Explain each state that the model's start can lead to, or a seeded sample of `most` of them."""
    most, seed = limited(most, "max_states", 1, MAX_SURVEYED_STATES), whole(seed, "seed", 0)
    steps_left, dynamics = workspace.steps_to_decide(steps_left), workspace.dynamics
    components, everywhere = workspace.wordings.get(split).components, all_states or dynamics.model.start is None
    states = dynamics.manager.one if everywhere else workspace.reachable(dynamics.start)
    region, chosen, points = workspace.covering(states), sample(states, dynamics.manager.n, most, seed), []
    for done, state in enumerate(chosen):
        progress(f"explaining states ({done:,} of {len(chosen):,})", done / len(chosen))
        evidence = region.evidence(region.values.decide(ChosenState(state), steps_left), components)
        points.append(Point.of(minimal_proof(evidence, bound)))
    return Findings(region.accuracy, steps_left, points, dynamics.count(states), everywhere, seed, bound, split)
