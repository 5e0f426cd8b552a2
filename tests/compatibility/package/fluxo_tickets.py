"""A kind, an action and a credential type, as the first release's documentation taught them.

This file stands for packages that others wrote, so it is never edited. Its made-up service has
GET /tickets?after=N for a list of numbers, GET /tickets/N for one ticket, and POST /replies/N.
"""

import json
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from triggers import sdk


def call(account: sdk.Credential, path, data=None, key="") -> sdk.Answer:
    url = urlsplit(account.fields.url)
    if account.type != "tickets" or not sdk.host_matches(url.hostname, account.hosts):
        raise sdk.CredentialError(f"{account.slug} is not for this service.")
    return sdk.request(
        "POST" if data else "GET",
        account.fields.url + path,
        headers={"Authorization": account.fields.token, "Idempotency-Key": key},
        body=data and json.dumps(data).encode(),
        timeout=20,
        max_size=10_000,
        same_host_only=True,
    )


@sdk.register
class Account(sdk.CredentialType):
    name, label = "tickets", "Ticket account"

    class Fields(sdk.Spec):
        url: str
        token: sdk.Secret

    def test(self, credential):
        return call(credential, "/tickets?after=0").text


class Tickets(sdk.Source):
    def pages(self):
        look: sdk.Look = self.look
        answer = call(look.credential(), f"/tickets?after={look.cursor.get('after', 0)}")
        if answer.status == 401:
            raise sdk.Reconnect("The token is refused.")
        if not answer.ok:
            raise sdk.LookFailed(
                "The desk is closed.", passing=answer.passing, retry_after=answer.retry_after
            )
        numbers = answer.json()
        for number in numbers:
            look.store.put(str(number), {"desk": look.settings.desk})
        look.store.put("scratch", 1)
        look.store.delete("scratch")
        known = {entry.key: entry.value for entry in look.store.scan("")}
        assert all(look.store.get(key).value == known[key] for key in look.store.get_many(known))
        look.note(f"Priming: {look.priming}. Known: {', '.join(sorted(known))}.")
        date = datetime(2027, 1, 4, tzinfo=UTC)
        found = [sdk.Found(id=str(n), item=None, ref=n, date=date, unreadable=None) for n in numbers]
        yield sdk.Page(items=found, cursor={"after": numbers[-1]})

    def load(self, found):
        answer = call(self.look.credential(), f"/tickets/{found.ref}")
        if answer.status == 404:
            raise sdk.Skipped("The ticket is gone.")
        if "json" not in answer.headers.get("content-type", ""):
            raise sdk.Unreadable("The ticket is not JSON.")
        return json.loads(answer.body)

    def close(self):
        url = urlsplit(self.look.credential().fields.url)
        with sdk.connect(url.hostname, url.port, timeout=20) as connection:
            connection.sendall(b"GET /bye HTTP/1.0\r\n\r\n")
            connection.recv(1)


@sdk.register
class NewTicket(sdk.LookingKind):
    name, label, Source = "ticket", "Ticket", Tickets
    description = "Starts a workflow for each new ticket."
    credential_types = ("tickets",)
    item_schema = {"type": "object", "properties": {"number": {}, "spam": {}}}

    class Settings(sdk.LookSettings):
        desk: str = "front"
        patience: sdk.Duration = timedelta(minutes=5)
        largest: sdk.Size = 1024

    def needs_credential(self, settings):
        return True

    def watches(self, plan: sdk.Plan):
        return plan.credential().fields.url

    def why_unwanted(self, plan, item):
        return "it is spam" if item.get("spam") else None

    def check(self, plan):
        if plan.settings.patience > timedelta(days=1) and plan.settings.largest == 2048:
            yield sdk.Problem(("with", "patience"), "Nobody waits that long.")


@sdk.register
class Reply(sdk.Action):
    name, label = "ticket_reply", "Reply to a ticket"

    class Settings(sdk.Spec):
        credential: sdk.CredentialName
        path: sdk.Template
        text: sdk.Template
        extra: sdk.Structure = None

    def execute(self, step: sdk.StepContext):
        settings = step.settings
        reply = {"text": step.text(settings.text), "extra": step.value(settings.extra)}
        account = step.credential(settings.credential)
        try:
            answer = call(account, step.url(settings.path), reply, str(step.idempotency_key))
        except sdk.OutboundError as error:
            raise sdk.StepError(str(error), passing=error.passing) from error
        if not answer.ok:
            raise sdk.StepError("The desk is busy.", passing=answer.passing, retry_after=answer.retry_after)
        return {"status": answer.status}
