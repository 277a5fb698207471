"""Everything that one explanation says, ready to be written as text, JSON or a page."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from .._diagrams import Floats
from .._explaining.contrast import Contrast, against_action
from .._explaining.evidence import Decision, Evidence, Standing
from .._explaining.mse import Proof, Statement
from .._model.start import ChosenState
from . import sentences
from .wording import Wording


class Told(NamedTuple):
    statement: Statement
    standing: Standing
    text: str


@dataclass(frozen=True)
class Account:
    state: ChosenState
    proof: Proof
    wording: Wording
    shortened: Proof | None = None
    """The best proof of the length that was asked for, if that is too short."""
    rival: int | None = None
    steps: dict[int, Floats] | None = None
    """For the advice and a rival, the probability of each scenario at each step."""

    @property
    def evidence(self) -> Evidence:
        return self.proof.evidence

    @property
    def decision(self) -> Decision:
        return self.proof.evidence.decision

    def told(self, proof: Proof) -> list[Told]:
        standings = [self.evidence.standing(s.scenario, avoided=s.avoided) for s in proof.statements]
        return [
            Told(statement, standing, sentences.term(self.wording, self.evidence, statement, standing))
            for statement, standing in zip(proof.statements, standings, strict=True)
        ]

    @cached_property
    def terms(self) -> list[Told]:
        return self.told(self.proof)

    @cached_property
    def contrast(self) -> Contrast | None:
        return None if self.rival is None else against_action(self.evidence, self.rival)

    @property
    def followed(self) -> list[int]:
        """The scenarios to follow step by step: those that the reader is told of."""
        if (compared := self.contrast) and (apart := [*(compared.reasons or compared.merits), *compared.advantages]):
            return [item.scenario for item in apart]
        return [statement.scenario for statement in (self.shortened or self.proof).statements]
