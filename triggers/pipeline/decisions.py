"""The result of `decide`: a verdict, with its reason and its trace."""

from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from fluxo.expressions import Outcome
from fluxo.schema.problems import Problem
from runs.workflows.program import Program
from triggers.models import Hold, Seen, Verdict
from triggers.pipeline.cases import Case

FAILURES = (Verdict.REJECTED, Verdict.ERROR)


@dataclass(frozen=True)
class Ending:
    """A held run that will not start after all."""

    hold: Hold
    verdict: Verdict
    reason: str


@dataclass(frozen=True, slots=True)
class Worded:
    """An outcome whose clauses are put into words already."""

    clauses: list[dict[str, str]]


@dataclass(slots=True)
class Decision:
    case: Case
    verdict: Verdict = Verdict.ERROR
    reason: str = ""
    stages: list[tuple[str, bool, str, Outcome | Worded | None]] = field(default_factory=list)
    route: int | None = None
    program: Program | None = None
    given: dict[str, Any] = field(default_factory=dict)
    parameters: dict[str, Any] = field(default_factory=dict)
    run: UUID | None = None
    hold: Hold | None = None
    endings: list[Ending] = field(default_factory=list)
    first: Seen | None = None  # of a duplicate
    problems: list[Problem] = field(default_factory=list)  # where rejected data does not fit

    def passed(self, stage: str, detail: str, outcome: Outcome | None = None) -> None:
        self.stages.append((stage, True, detail, outcome))

    def stop(self, stage: str, verdict: Verdict, reason: str, outcome: Outcome | None = None) -> "Decision":
        self.verdict, self.reason = verdict, reason
        self.stages.append((stage, verdict in (Verdict.STARTED, Verdict.HELD), reason, outcome))
        return self

    def word_clauses(self) -> None:
        """Mask and shorten the values in the trace now, which otherwise happens when it is read."""
        self.stages = [(*stage[:3], stage[3] and Worded(stage[3].clauses)) for stage in self.stages]

    def adopt(self, routed: "Decision") -> None:
        """Take over what the condition and the routes found."""
        self.stages += routed.stages
        self.verdict, self.reason, self.problems = routed.verdict, routed.reason, routed.problems
        self.route, self.program = routed.route, routed.program
        self.given, self.parameters = routed.given, routed.parameters

    @property
    def given_when_held(self) -> dict[str, Any]:
        """The parameters that a hold keeps. The list of a batch is made when the batch starts."""
        plan = self.case.plan
        collecting = (
            plan.routes[self.route].spec.parameter if plan.spec.batch and self.route is not None else None
        )
        return {name: value for name, value in self.given.items() if name != collecting}

    @property
    def trace(self) -> list[dict[str, Any]]:
        return [
            {"stage": stage, "passed": passed, "detail": detail}
            | ({"clauses": outcome.clauses} if outcome else {})
            for stage, passed, detail, outcome in self.stages
        ]

    @property
    def failed(self) -> bool:
        """Whether a sender should hear that it went wrong, and try again."""
        return self.verdict in (*FAILURES, Verdict.INACTIVE)

    @property
    def uses_up_id(self) -> bool:
        if self.case.identity is None or self.verdict == Verdict.DUPLICATE:
            return False
        return not (self.failed and self.case.plan.kind.sender_retries)
