"""A form whose answers name a contact is also an event about that contact, for rules to act on."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from fluxo.expressions import as_text
from fluxo.expressions.files import replace_files
from fluxo.schema import specs
from fluxo.schema.problems import Problem, Refused, unknown
from forms_app.start_forms.layout import layout_of
from triggers.contacts import attributes, events
from triggers.contacts.channels import ChannelName, channels_of
from triggers.pipeline import Plan

_OMITTED = "Only the form's own workflow gets the content of a file."


class NamedContact(specs.Spec):
    channel: ChannelName = Field(description="The channel that the contact is in.")
    field: specs.Identifier = Field(description="The parameter on the form that holds the contact's id.")

    def problems(self, plan: Plan) -> Iterator[Problem]:
        channels, layout = channels_of(plan.organization.pk), layout_of(plan)
        if self.channel not in channels:
            yield Problem(("channel",), unknown("channel", self.channel, channels))
        elif fault := channels[self.channel].environment_fault(plan.spec.environment):
            yield Problem(("channel",), fault)
        usable = [each.name for each in layout.questions if each.shape in ("text", "integer", "choice")]
        if self.field not in usable and (layout.program or not layout.closed_because):
            yield Problem(("field",), unknown("text, whole number or choice field", self.field, usable))

    def id_in(self, answers: dict[str, Any]) -> str | None:
        """Return the contact's id, or None if the field is optional and empty. Raises `Refused`."""
        if (answer := answers.get(self.field)) is None:
            return None
        if fault := attributes.id_fault(as_text(answer)):
            raise Refused(Problem((self.field,), fault))
        return as_text(answer)

    def record(self, plan: Plan, contact_id: str, answers: dict[str, Any], event_id: str) -> None:
        """Record the submission as a contact event, in the caller's transaction."""
        light = {name: replace_files(value, _without_content) for name, value in answers.items()}
        events.form_submitted(
            plan.organization.pk, self.channel, contact_id, plan.trigger.slug, light, event_id
        )


def _without_content(file: dict[str, Any]) -> dict[str, Any]:
    """Drop the content of files, or the contact's history and every rule's event would each hold a copy."""
    return file | {"content_base64": None, "content_omitted": _OMITTED}
