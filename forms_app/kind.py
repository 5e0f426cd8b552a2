from collections.abc import Iterator
from datetime import timedelta
from typing import Annotated

from django.conf import settings
from django.urls import reverse
from pydantic import Field

from fluxo.core.models import Member
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from forms_app.contact import NamedContact
from forms_app.start_forms import checks
from triggers.pipeline import Plan
from triggers.spec.kinds import Kind


class Submitters(specs.Spec):
    groups: Annotated[list[Annotated[specs.Name, specs.Hint(choices="groups")]], specs.OneOrMore] = Field(
        [], description="Every member of these groups."
    )
    users: Annotated[list[specs.Label], specs.OneOrMore] = Field(
        [], description="Members of the organization, by username."
    )


class Form(Kind[Plan]):
    name, label = "form", "Form"
    description = "Shows a workflow's start form to the people you choose, and starts it with their answers."
    fills_parameters = makes_ids = sender_retries = True

    class Settings(specs.Spec):
        submitters: Submitters = Field(Submitters(), description="Who may submit this form.")
        contact: NamedContact | None = Field(
            None, description="If a field names a contact, rules hear of each submit."
        )

    def check(self, plan: Plan) -> Iterator[Problem]:
        yield from (problem.under("with", "submitters") for problem in _submitter_problems(plan))
        yield from checks.problems(plan)
        if contact := plan.settings.contact:
            yield from (problem.under("with", "contact") for problem in contact.problems(plan))

    def remembers_ids_for(self) -> timedelta:
        return timedelta(days=settings.FLUXO_EVENT_ID_DAYS)

    def open_url(self, plan: Plan) -> str:
        return reverse("form", args=[plan.organization.slug, plan.trigger.slug])


def _submitter_problems(plan: Plan) -> Iterator[Problem]:
    submitters = plan.settings.submitters
    if not (submitters.groups or submitters.users):
        yield Problem((), "Nobody may submit this form yet: name groups or users.", is_warning=True)
    for index, group in enumerate(submitters.groups):
        if group not in plan.catalog.groups:
            yield Problem(("groups", index), unknown("group", group, plan.catalog.groups))
    members = Member.objects.filter(organization=plan.organization, user__username__in=submitters.users)
    known = set(members.values_list("user__username", flat=True))
    for index, user in enumerate(submitters.users):
        if user not in known:
            # Only a warning, since the file cannot add members and must apply before they exist.
            message = f'"{user}" is not a member of this organization, and cannot submit until then.'
            yield Problem(("users", index), message, is_warning=True)
