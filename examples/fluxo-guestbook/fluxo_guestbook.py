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


def call(account: sdk.Credential, method: str, path: str, data: Any = None, key: str = "") -> sdk.Response:
    url = account.fields.url.rstrip("/") + path
    if account.hosts and not sdk.host_matches(urlsplit(url).hostname or "", account.hosts):
        raise sdk.CredentialError("The guestbook's URL is not among the credential's hosts.")
    headers = {"Authorization": f"Bearer {account.fields.token}"}
    if data is None:
        return sdk.request(method, url, headers=headers, same_host_only=True)
    headers |= {"Content-Type": "application/json", "Idempotency-Key": key}
    return sdk.request(method, url, headers=headers, body=json.dumps(data).encode(), same_host_only=True)


@sdk.register
class GuestbookAccount(sdk.CredentialType):
    name, label = "guestbook", "Guestbook account"

    class Fields(sdk.Spec):
        url: str = Field(pattern="^https?://", description="The URL of the guestbook's API.")
        token: sdk.Secret

    def test(self, credential: sdk.Credential) -> str:
        if not (response := call(credential, "GET", "/entries?after=0")).ok:
            raise sdk.CredentialError(f"The guestbook answered {response.status}.")
        return "The guestbook takes the token."


class Entries(sdk.Source):
    def pages(self) -> Iterator[sdk.Page]:
        after = self.poll.cursor.get("after", 0)
        while entries := self._page(after):
            after = entries[-1]["number"]
            yield sdk.Page([sdk.Found(str(entry["number"]), entry) for entry in entries], {"after": after})

    def _page(self, after: int) -> Any:
        response = call(self.poll.credential(), "GET", f"/entries?after={after}")
        if response.status == 401:
            raise sdk.Reconnect("The guestbook refuses the token.")
        if not response.ok or not isinstance(entries := response.json(), list):
            message = f"The guestbook answered {response.status}, without entries."
            raise sdk.PollFailed(message, transient=response.transient, retry_after=response.retry_after)
        return entries


@sdk.register
class NewEntry(sdk.PollingKind):
    name, label, Source = "guestbook", "Guestbook", Entries
    description = "Starts a workflow for each new entry in a guestbook."
    credential_types = ("guestbook",)
    item_schema = {"type": "object", "properties": {"number": {}, "author": {}, "text": {}, "stars": {}}}

    class Settings(sdk.PollSettings):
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
        if not (response := call(account, "POST", "/replies", reply, str(step.idempotency_key))).ok:
            message = f"The guestbook answered {response.status}."
            raise sdk.StepError(message, transient=response.transient, retry_after=response.retry_after)
        return reply
