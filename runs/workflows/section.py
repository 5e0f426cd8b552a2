from collections.abc import Iterable

from django.db.models import Max, QuerySet
from pydantic import TypeAdapter

from fluxo.core.catalog import catalog
from fluxo.core.definitions.sections import Edit, Section, sections
from fluxo.schema import specs
from fluxo.schema.problems import Problem
from runs.models import Version, Workflow
from runs.workflows import checks
from runs.workflows.spec import Content, WorkflowSpec
from runs.workflows.steps import stand_in


def save_workflow(workflow: Workflow, actor: str) -> Version | None:
    """Save the draft and, unless it says otherwise, publish it. Returns the version if it is a new one."""
    content = {key: value for key, value in workflow.definition.items() if key in Content.model_fields}
    is_new = workflow.pk is None
    workflow.save()
    published, new = workflow.published, None
    if published and published.definition == content:
        workflow.draft = published
    elif workflow.definition.get("publish", True):
        number = 1 if is_new else _last_number(workflow) + 1
        new = Version.objects.create(workflow=workflow, number=number, definition=content, actor=actor)
        workflow.published = workflow.draft = new
    elif not workflow.draft or workflow.draft.definition != content:
        workflow.draft = Version.objects.create(workflow=workflow, definition=content, actor=actor)
    workflow.save(update_fields=["published", "draft"])
    return new


def _last_number(workflow: Workflow) -> int:
    """A workflow under the slug of a removed one goes on from its numbers, since old runs still name those."""
    if workflow.published:
        return workflow.published.number or 0
    return workflow.versions.aggregate(last=Max("number"))["last"] or 0


def content_problems(content: Content, organization_id: int) -> Iterable[Problem]:
    known = catalog(organization_id)
    yield from checks.parameter_problems(content, known)
    yield from checks.action_problems(content, known)
    yield from checks.step_reference_problems(content, known)


@sections.register
class Workflows(Section[Workflow]):
    name, singular, order, model, spec = "workflows", "workflow", 60, Workflow, WorkflowSpec
    slug_type = TypeAdapter(specs.Slug)
    also_writes = (Version,)
    stand_ins = dict.fromkeys(("steps", "on_failure"), stand_in)

    def stored(self) -> QuerySet[Workflow]:
        return Workflow.objects.filter(inline=False).select_related("published", "draft")

    def save(self, edit: Edit[Workflow]) -> list[str]:
        if edit.before is None:  # the row may be that of a removed workflow
            edit.row.published = edit.row.draft = None
        if edit.row.definition != edit.before and (version := save_workflow(edit.row, edit.actor)):
            return [f"published {version}"]
        return []

    def check(self, row: Workflow) -> Iterable[Problem]:
        yield from content_problems(WorkflowSpec.read(row.definition), row.organization_id)
        if row.published and row.published != row.draft:
            for problem in content_problems(Content.read(row.published.definition), row.organization_id):
                if not problem.is_warning:
                    yield Problem((), f"Its published {row.published} would break: {problem}")
