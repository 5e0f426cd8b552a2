"""Steps that act on a contact: the run's own, or the one that `channel` and `contact` name."""

from collections.abc import Iterable
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from fluxo import jsontext, outbound
from fluxo.core.catalog import Catalog
from fluxo.db.keys import short
from fluxo.expressions import parse_template, show
from fluxo.outbound.http import parse_url
from fluxo.schema import specs
from fluxo.schema.problems import Problem, unknown
from fluxo.work import queues
from runs.actions.base import Action, Output, StepContext, StepError, actions
from triggers.contacts import attributes, changes, reading
from triggers.contacts.changes import Edit, Origin
from triggers.contacts.channels import AudienceName, ChannelName, KnownChannel, channel_named, channels_of

_LINE_MESSAGES = 5
_LINE_SECONDS = 30


class Target(specs.Spec):
    channel: ChannelName | None = Field(None, description="By default the channel of the run's contact.")
    contact: specs.Template | None = Field(None, description="A contact's id. By default the run's contact.")

    @model_validator(mode="after")
    def _names_whom(self) -> Self:
        if self.channel and not self.contact:
            raise ValueError("With `channel`, also say which `contact`.")
        return self


class ContactAction(Action):
    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterable[Problem]:
        known = channels_of(catalog.organization.pk)
        if not settings.channel:
            return
        if settings.channel not in known:
            yield Problem(("channel",), unknown("channel", settings.channel, known))
        elif environment and (fault := known[settings.channel].environment_fault(environment)):
            yield Problem(("channel",), fault)

    def target(self, step: StepContext) -> tuple[KnownChannel, str]:
        settings, context = step.settings, step.run.context
        slug = settings.channel or context.get("channel")
        if not slug or not (settings.contact or context.get("Contact")):
            raise StepError("This run has no contact, so the step needs `channel` and `contact`.")
        channel = channel_named(step.run.organization_id, slug)
        if fault := channel.environment_fault(step.run.environment):
            raise StepError(fault)
        if not settings.contact:
            return channel, context["Contact"]["id"]
        if (contact_id := parse_template(settings.contact).complete_text(step.scope)) is None:
            raise StepError(f"The contact {settings.contact} came out empty.")
        return channel, contact_id


class Change(ContactAction):
    effect, result_fields = "database", "contact changed"

    def edit(self, step: StepContext, channel: KnownChannel, contact_id: str) -> Edit:
        raise NotImplementedError

    def execute(self, step: StepContext) -> Output:
        channel, contact_id = self.target(step)
        edit, run = self.edit(step, channel, contact_id), step.run
        if (edit.leave or not step.settings.contact) and not reading.find(channel, contact_id):
            if edit.leave:
                return {"contact": contact_id, "changed": False}
            raise StepError(f"The contact {show(contact_id)} no longer exists.")
        origin = Origin(f"run {short(run.key)} of {run.origin or 'an alarm'}", run.context.get("chain", ()))
        result = changes.write_one(channel, edit, origin)
        return {"contact": contact_id, "changed": result.outcome != "unchanged"}


@actions.register
class SetAttributes(Change):
    name, label = "set_attributes", "Set a contact's attributes"

    class Settings(Target):
        attributes: dict[str, Annotated[specs.Structure, specs.Hint(widget="value")]] = Field(
            min_length=1, description="Values or templates by name. Null removes an attribute."
        )

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterable[Problem]:
        yield from super().check(settings, catalog, environment)
        for name in settings.attributes:
            if fault := attributes.name_fault(name):
                yield Problem(("attributes", name), fault)

    def edit(self, step: StepContext, channel: KnownChannel, contact_id: str) -> Edit:
        given = step.mask(jsontext.normalise(step.value(step.settings.attributes)))
        return Edit(contact_id, attributes.checked(given, channel.spec.types))


class AudienceChange(Change):
    joins: bool

    class Settings(Target):
        audience: AudienceName = Field(description="One of the channel's audiences.")

    def check(self, settings: Any, catalog: Catalog, environment: str | None) -> Iterable[Problem]:
        yield from super().check(settings, catalog, environment)
        known = channels_of(catalog.organization.pk).values()
        possible = [channel for channel in known if settings.channel in (None, channel.slug)]
        names = [name for channel in possible for name in channel.spec.audiences]
        if settings.audience not in names:
            yield Problem(("audience",), unknown("audience", settings.audience, names))

    def edit(self, step: StepContext, channel: KnownChannel, contact_id: str) -> Edit:
        names = [step.settings.audience]
        if fault := channel.audience_fault(step.settings.audience):
            raise StepError(fault)
        return Edit(contact_id, join=names) if self.joins else Edit(contact_id, leave=names)


@actions.register
class AddToAudience(AudienceChange):
    name, label, joins = "add_to_audience", "Add a contact to an audience", True


@actions.register
class RemoveFromAudience(AudienceChange):
    name, label, joins = "remove_from_audience", "Remove a contact from an audience", False


@actions.register
class LinePush(ContactAction):
    name, label, queue = "line_push", "Send a LINE message", queues.WEB_REQUESTS
    result_fields = "request_id sent_messages"

    class Settings(Target):
        text: specs.LongTemplate | None = Field(None, description="One text message.")
        messages: specs.Structure = Field(
            None, description="Instead of text: up to five message objects of LINE's Messaging API."
        )

        @model_validator(mode="after")
        def _one_content(self) -> Self:
            if (self.text is None) == (self.messages is None):
                raise ValueError("Give either `text` or `messages`.")
            return self

    def execute(self, step: StepContext) -> Output:
        channel, contact_id = self.target(step)
        credential = step.credential(channel.spec.credential) if channel.spec.credential else None
        if not (credential and credential.fields.access_token):
            raise StepError(f'The channel "{channel.slug}" needs a LINE credential with an access_token.')
        url = f"{credential.fields.api_url.rstrip('/')}/v2/bot/message/push"
        if credential.hosts and not outbound.host_matches(parse_url(url).host or "", credential.hosts):
            raise StepError(
                f'The credential "{credential.slug}" may go to {", ".join(credential.hosts)} only.'
            )
        step.request = body = {"to": contact_id, "messages": _messages(step)}
        response = outbound.request(
            "POST",
            url,
            headers={
                "Authorization": f"Bearer {credential.fields.access_token}",
                "Content-Type": "application/json",
                "X-Line-Retry-Key": str(step.idempotency_key),
            },
            body=jsontext.encode(body),
            timeout=_LINE_SECONDS,
            same_host_only=True,
        )
        return _sent(response, step)


def _messages(step: StepContext) -> list[Any]:
    if step.settings.text is not None:
        return [{"type": "text", "text": step.text(step.settings.text)}]
    messages = step.value(step.settings.messages)
    if not isinstance(messages, list) or not 1 <= len(messages) <= _LINE_MESSAGES:
        raise StepError(f"`messages` must be a list of 1 to {_LINE_MESSAGES} message objects.")
    return messages


def _sent(response: outbound.Response, step: StepContext) -> Output:
    data = response.json() if isinstance(response.json(), dict) else {}
    # 409: an earlier attempt with this retry key got through.
    if response.ok or response.status == 409:
        request_id = response.headers.get("x-line-accepted-request-id") or response.headers.get(
            "x-line-request-id"
        )
        return {"request_id": request_id, "sent_messages": data.get("sentMessages", [])}
    said = str(data.get("message", response.text.strip()))
    # 429 is also LINE's response to a used-up monthly quota, which no retry helps.
    transient = response.transient and "monthly limit" not in said
    raise StepError(
        f"LINE answered {response.status}: {show(step.mask(said))}.",
        transient=transient,
        retry_after=response.retry_after,
        output={"status": response.status, "json": data},
    )
