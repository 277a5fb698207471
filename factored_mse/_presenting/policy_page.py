"""A user's policy as one self-contained HTML page."""

from .._questions.account import Account
from .._questions.losses import Losses
from . import caveats, losses_text
from .advice_text import model_line
from .numbers import count, number, significant
from .page import Bar, rendered
from .why_sentences import sentences_for

_LISTED_LOSSES = 12


def written(account: Account, losses: Losses) -> str:
    told, own = sentences_for(account), account.argument.verdict
    wording = told.wording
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
        title="Your policy",
        heading=told.advice_line(),
        state=told.state_line(),
        caveats=caveats.sentences(losses.best.caveats),
        verdict=losses_text.verdict(losses),
        losses=[Bar(text, significant(loss), loss / longest, "rival") for text, loss in rows],
        actions=[(wording.action(a), worth(own.q, a), worth(losses.best.q, a)) for a in sorted([*own.q, *own.risky])],
        footer=f"{model_line(own.problem.model)}.",
    )
