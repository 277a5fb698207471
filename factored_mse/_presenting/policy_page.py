"""A user's policy as one self-contained HTML page."""

from .._explaining.losses import Losses
from . import losses_text
from .numbers import count, number, significant
from .own_choice_text import OwnChoiceText
from .page import Bar, rendered
from .summary_text import objective, size

_LISTED_LOSSES = 12


def written(told: OwnChoiceText, losses: Losses, caveats: list[str]) -> str:
    wording, own, model = told.wording, told.own.decision, told.wording.components.model
    total = sum(group.mistakes.loss for group in losses.groups)
    rows = [(losses_text.sentence(g, wording, total), g.mistakes.loss) for g in losses.groups[:_LISTED_LOSSES]]
    if rest := losses.groups[_LISTED_LOSSES:]:
        rows.append((f"The other {count(len(rest), 'kind')} of mistake.", sum(g.mistakes.loss for g in rest)))
    longest = max((loss for _, loss in rows), default=1.0)

    def worth(q: dict[int, float], action: int) -> str:
        return number(q[action]) if action in q else "may never arrive"

    return rendered(
        "policy_page",
        why=told,
        caveats=caveats,
        verdict=losses_text.verdict(losses),
        losses=[Bar(text, significant(loss), loss / longest, "rival") for text, loss in rows],
        explanation=told.lines[told.lines.index("") + 1 :],
        actions=[(wording.action(a), worth(own.q, a), worth(losses.best.q, a)) for a in sorted([*own.q, *own.risky])],
        footer=f"{size(model)}; {objective(model.objective)}.",
    )
