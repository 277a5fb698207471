"""Gathers the records that each kind of explanation needs, and has it worked out."""

from functools import partial

from .._errors import InputError
from .._explaining.evidence import Evidence
from .._explaining.proof import BoundKind, Proof, minimal_proof, shortened
from .._explaining.risk import Risk
from .._explaining.survey import Findings, Point, sample
from .._explaining.tipping import tipping_point
from .._explaining.why import (
    TOLD_COSTS,
    NextValue,
    TippingPoint,
    Weighing,
    Why,
    next_differences,
    scenario_differences,
    weigh,
)
from .._limits import progress
from .._model.dynamics import dynamics_of
from .._model.model import Model
from .._model.start import ChosenState
from .._options import limited, whole
from .._presenting.wording import Wording
from .._rewards.components import Components, Split
from .._rewards.topics import Topic, reweighted
from .._solving.records import Decision, StepByStep
from .problem import StateLike
from .region import Region
from .risks import risks_at, tie_breaks
from .scope import Scope
from .workspace import Workspace

MAX_STEPS = 10_000
MAX_SURVEYED_STATES = 1_000_000


def evidence_at(
    workspace: Workspace, state: StateLike, steps_left: int | None, components: Components, rival: int | None = None
) -> Evidence:
    region, decision = workspace.decide_fully(state, workspace.steps_to_decide(steps_left))
    require_allowed(workspace.problem.model, decision, rival)
    return region.evidence(decision, components)


def require_allowed(model: Model, decision: Decision, rival: int | None) -> None:
    if not decision.tied:
        raise InputError("the run has ended in this state, so there is no action to choose or to explain")
    if rival is not None and rival not in (*decision.q, *decision.risky):
        cause = model.why_forbidden(rival, decision.state.values)
        raise InputError(f"{model.names.actions[rival]} is not allowed at this state: {cause}")


def why(
    workspace: Workspace,
    scope: Scope,
    state: StateLike,
    steps_left: int | None,
    wording: Wording,
    *,
    asked: int | None,
    tipping: bool = False,
) -> Why:
    region, decision = workspace.decide_fully(state, workspace.steps_to_decide(steps_left))
    require_allowed(workspace.problem.model, decision, asked)
    components, topics, place = wording.components, wording.topics, (decision.state.values, decision.steps_left)
    rival = decision.rival_for(asked)
    pair = [] if rival is None else [decision.action, rival]
    shares, visits = region.frequencies(components).compared(*place, [topic.components for topic in topics], pair)
    weighing = weigh(decision, topics, shares, asked)
    differences = scenario_differences(components, visits) if pair else []
    risks = risks_at(workspace, scope, decision, asked)
    points = _tipping_points(workspace, weighing, components, rival) if tipping else None
    coming = what_comes_next(components.model, decision, rival, risks)
    return Why(
        weighing,
        rival,
        asked is not None,
        differences,
        coming,
        scope.grounds(decision),
        points,
        risks,
        *tie_breaks(region, decision, asked),
    )


def what_comes_next(model: Model, decision: Decision, rival: int | None, risks: list[Risk]) -> list[NextValue]:
    """Against the rival, or if none has a Q, the risky action that is described. Nothing follows giving up."""
    other = risks[0].action if rival is None and risks else rival
    if other is None or model.objective.giving_up in (decision.action, other):
        return []
    return next_differences(model.moves.differing_marginals(decision.state.values, decision.action, other))


def _tipping_points(
    workspace: Workspace, weighing: Weighing, components: Components, rival: int | None
) -> list[TippingPoint]:
    """For the reasons, and for what the advice costs. Each weight takes a solve from the state."""
    decision, topics = weighing.decision, weighing.topics
    if rival is None or len(topics) < 2:
        return []

    def decide_at(topic: Topic, weight: float) -> Decision:
        progress(f"solving with {topic.name} at weight {weight:g}")
        dynamics = dynamics_of(reweighted(components, topics, {topic.name: weight}), workspace.dynamics.manager.order)
        region = Region.solved(
            dynamics,
            dynamics.only(decision.state.values),
            workspace.settings,
            decision.steps_left,
            steps=decision.steps_left,
        )
        return region.values.decide(decision.state, decision.steps_left)

    in_answer = dict.fromkeys([*weighing.reasons, *weighing.costs(rival)[:TOLD_COSTS]])
    return [tipping_point(weighing, t, partial(decide_at, topics[t])) for t in in_answer]


def proof_of(evidence: Evidence, bound: BoundKind, max_terms: int | None) -> Proof:
    proof = minimal_proof(evidence, bound)
    return proof if max_terms is None else shortened(proof, whole(max_terms, "max_terms", 1))


def step_by_step(workspace: Workspace, evidence: Evidence, rival: int | None, steps: int | None) -> StepByStep:
    if steps is None:
        return {}
    region = workspace.region_of(evidence.decision.state.values, evidence.decision.steps_left)
    return region.step_by_step(evidence, rival, limited(steps, "steps", 1, MAX_STEPS))


def survey(
    workspace: Workspace,
    scope: Scope,
    bound: BoundKind,
    split: Split,
    steps_left: int | None,
    all_states: bool,
    most: int,
    seed: int,
) -> Findings:
    """Explain each state that the model's start can lead to, or a seeded sample of `most` of them."""
    most, seed = limited(most, "max_states", 1, MAX_SURVEYED_STATES), whole(seed, "seed", 0)
    steps_left, dynamics = workspace.steps_to_decide(steps_left), workspace.dynamics
    components, everywhere = workspace.wordings.get(split).components, all_states or dynamics.model.start is None
    states = dynamics.manager.one if everywhere else workspace.reachable(dynamics.start)
    region = workspace.covering(states)
    region.dead_ends.refuse_from(states if everywhere else dynamics.start, steps_left)
    within, states = states * region.dead_ends.safe(steps_left), states * region.deciding(steps_left)
    chosen, points = sample(states, dynamics.manager.n, most, seed), []
    plain = workspace.wordings.get("costs")
    groups = [topic.components for topic in plain.topics]
    for done, state in enumerate(chosen):
        progress(f"explaining states ({done:,} of {len(chosen):,})", done / len(chosen))
        evidence = region.evidence(region.values.decide(ChosenState(state), steps_left), components)
        weighing = weigh(
            evidence.decision,
            plain.topics,
            region.frequencies(plain.components).compared(state, steps_left, groups, [])[0],
            None,
        )
        facts = scope.deciding_facts(evidence.decision, within)
        points.append(Point.of(minimal_proof(evidence, bound), len(weighing.reasons), len(facts)))
    return Findings(region.accuracy, steps_left, points, dynamics.count(states), everywhere, seed, bound, split)
