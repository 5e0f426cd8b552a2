"""Fluxo for a made-up guestbook service, whose API takes a Bearer token:

GET  /entries?after=N    the next page of entries, oldest first: [{"number", "author", "text", "stars"}]
POST /replies            takes {"entry", "text"}
"""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from triggers import sdk


def call(account: sdk.Credential, method: str, path: str, data: Any = None, key: str = "") -> sdk.Answer:
    url = account.fields.url.rstrip("/") + path
    if account.hosts and not sdk.host_matches(urlsplit(url).hostname or "", account.hosts):
        raise sdk.CredentialError("The guestbook's address is not among the credential's hosts.")
    headers = {"Authorization": f"Bearer {account.fields.token}"}
    if data is None:
        return sdk.request(method, url, headers=headers, same_host_only=True)
    headers |= {"Content-Type": "application/json", "Idempotency-Key": key}
    return sdk.request(method, url, headers=headers, body=json.dumps(data).encode(), same_host_only=True)


@sdk.register
class GuestbookAccount(sdk.CredentialType):
    name, label = "guestbook", "Guestbook account"

    class Fields(sdk.Spec):
        url: str = Field(pattern="^https?://", description="The address of the guestbook's API.")
        token: sdk.Secret

    def test(self, credential: sdk.Credential) -> str:
        if not (answer := call(credential, "GET", "/entries?after=0")).ok:
            raise sdk.CredentialError(f"The guestbook answered {answer.status}.")
        return "The guestbook takes the token."


class Entries(sdk.Source):
    def pages(self) -> Iterator[sdk.Page]:
        after = self.look.cursor.get("after", 0)
        while entries := self._page(after):
            after = entries[-1]["number"]
            yield sdk.Page([sdk.Found(str(entry["number"]), entry) for entry in entries], {"after": after})

    def _page(self, after: int) -> Any:
        answer = call(self.look.credential(), "GET", f"/entries?after={after}")
        if answer.status == 401:
            raise sdk.Reconnect("The guestbook refuses the token.")
        if not answer.ok or not isinstance(entries := answer.json(), list):
            message = f"The guestbook answered {answer.status}, without entries."
            raise sdk.LookFailed(message, passing=answer.passing, retry_after=answer.retry_after)
        return entries


@sdk.register
class NewEntry(sdk.LookingKind):
    name, label, Source = "guestbook", "Guestbook", Entries
    description = "Starts a workflow for each new entry in a guestbook."
    credential_types = ("guestbook",)
    item_schema = {"type": "object", "properties": {"number": {}, "author": {}, "text": {}, "stars": {}}}

    class Settings(sdk.LookSettings):
        min_stars: int = Field(0, ge=0, le=5, description="Entries with fewer stars are filtered out.")

    def watches(self, plan: sdk.Plan) -> str:
        return str(plan.credential().fields.url)

    def why_unwanted(self, plan: sdk.Plan, item: Any) -> str | None:
        stars = item.get("stars") if isinstance(item, dict) else None
        if (stars if isinstance(stars, int) else 0) < plan.settings.min_stars:
            return f"it has fewer than {plan.settings.min_stars} stars"
        return None


@sdk.register
class Reply(sdk.Action):
    name, label = "guestbook_reply", "Reply to a guestbook entry"

    class Settings(sdk.Spec):
        credential: sdk.CredentialName = Field(description="A guestbook account.")
        entry: sdk.Template = Field(description="The entry's number.")
        text: sdk.Template = Field(description="What to reply.")

    def execute(self, step: sdk.StepContext) -> dict[str, Any]:
        reply = {"entry": step.text(step.settings.entry), "text": step.text(step.settings.text)}
        account = step.credential(step.settings.credential)
        if account.type != GuestbookAccount.name:
            raise sdk.StepError(f'"{account.slug}" is no guestbook account.')
        if not (answer := call(account, "POST", "/replies", reply, str(step.idempotency_key))).ok:
            message = f"The guestbook answered {answer.status}."
            raise sdk.StepError(message, passing=answer.passing, retry_after=answer.retry_after)
        return reply
