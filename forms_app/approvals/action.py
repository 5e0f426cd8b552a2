from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated, Any

from django.utils import timezone
from pydantic import Field

from fluxo.core.catalog import Catalog
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from forms_app.approvals import notices
from forms_app.models import Approval, Outcome
from forms_app.submissions import submitter_of
from runs.actions.base import Action, Output, Pause, StepContext, StepError, actions
from runs.executor import hooks
from runs.models import Run, Status
from runs.workflows.program import outline

_USUAL_REMINDER = timedelta(days=1)


@actions.register
class AskForApproval(Action):
    name, label, effect = "approval", "Ask for approval", "database"
    result_fields = "approved outcome by comment at"
    makes_call = True

    class Settings(specs.Spec):
        group: Annotated[specs.Name, specs.Hint(choices="groups")] = Field(
            description="Any member may answer, except whoever submitted it. The first answer counts."
        )
        question: specs.LongTemplate = Field(description="What they are asked, such as: Pay {Amount}?")
        timeout: specs.Duration | None = Field(
            None, description="After this long the run goes on, not approved. By default it waits for ever."
        )
        new_approver: bool = Field(
            False, description="Whoever has answered another approval of this run may not answer this one."
        )
        notify: bool = Field(True, description="Tell the approvers by mail, and remind them once.")
        remind_after: specs.Duration | None = Field(
            None, description="By default a day, or half of the timeout if that is sooner."
        )

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterator[Problem]:
        if settings.group not in catalog.groups:
            yield Problem(("group",), unknown("group", settings.group, catalog.groups))
        if settings.timeout and _reminder_after(settings) >= settings.timeout:
            yield Problem(
                ("remind_after",), "The time to answer ends before this, so nobody is reminded.", True
            )

    def execute(self, step: StepContext) -> Output | Pause:
        if (group := step.catalog.groups.get(step.settings.group)) is None:
            raise StepError(f'The group "{step.settings.group}" no longer exists.')
        submitter_id, submitter_name = submitter_of(step.run)
        approval = Approval(
            key=step.idempotency_key,
            organization_id=step.run.organization_id,
            run_id=step.run.key,
            group=group,
            question=step.mask(step.text(step.settings.question)),
            submitter_id=submitter_id,
            submitter_name=submitter_name,
            new_approver=step.settings.new_approver,
            expires_at=step.settings.timeout and timezone.now() + step.settings.timeout,
        )
        approval.save()  # over the withdrawn one, if the run failed here and is retried
        if step.settings.notify:
            notices.ask(approval, approval.created_at + _reminder_after(step.settings))
        return Pause(approval.expires_at, {"group": group.slug, "question": approval.question})

    def resume(self, step: StepContext) -> Output | Pause:
        # The worker holds the run's lock, which an answer takes too.
        approval = Approval.objects.select_related("answered_by").get(key=step.idempotency_key)
        if (state := approval.state) == Outcome.OPEN:
            return Pause(approval.expires_at, step.paused or {})
        if state != approval.outcome:
            approval.outcome, approval.closed_at = state, approval.expires_at
            approval.save(update_fields=["outcome", "closed_at"])
            notices.tell_outcome(approval)
        return (step.paused or {}) | {
            "approved": state == Outcome.APPROVED,
            "outcome": state.value,
            "by": approval.answered_by.get_username() if approval.answered_by else None,
            "comment": approval.comment,
            "at": approval.closed_at,
        }

    def pretend(self, step: StepContext, result: Output) -> Output | Pause:
        """The answer comes at once. With the outcome `open` nobody answers, so the step waits for its timeout."""
        settings, now = step.settings, step.scope.now
        asked = {"group": settings.group, "question": step.mask(step.text(settings.question))}
        answer = Outcome.APPROVED if result.get("approved") else Outcome.REJECTED
        outcome = Outcome.TIMED_OUT if step.paused else result.get("outcome", answer)
        if outcome == Outcome.OPEN:
            return Pause(settings.timeout and now + settings.timeout, asked)
        usual = {"approved": outcome == Outcome.APPROVED, "by": None, "comment": "", "at": now}
        return asked | usual | result | {"outcome": str(outcome)}


def _reminder_after(settings: AskForApproval.Settings) -> timedelta:
    usual = min(_USUAL_REMINDER, settings.timeout / 2) if settings.timeout else _USUAL_REMINDER
    return settings.remind_after or usual


@hooks.on_finished
def withdraw_questions(runs: list[Run]) -> None:
    """Withdraw the open approvals of runs that ended while they waited."""
    stopped = [
        run.key
        for run in runs
        if run.status != Status.SUCCEEDED and outline(run.version_id).uses(actions.own_name("approval"))
    ]
    if stopped:
        withdrawn = Approval.objects.filter(run__in=stopped, outcome=Outcome.OPEN)
        # One mail is enough for a run, however many questions its loop had open.
        for approval in {each.run_id: each for each in withdrawn}.values():
            notices.tell_outcome(approval)
        withdrawn.update(outcome=Outcome.WITHDRAWN, closed_at=timezone.now())
