from collections.abc import Iterator
from typing import Any

from pydantic import Field

from fluxo import expressions
from fluxo.core.credentials.vault import CredentialError
from fluxo.outbound import OutboundError
from fluxo.schema import specs, types
from fluxo.schema.problems import Problem
from triggers.kinds.feed.location import Location, check_hosts
from triggers.kinds.feed.source import FeedSource
from triggers.pipeline import Plan
from triggers.polling.kind import PollingKind
from triggers.polling.source import PollSettings


class FeedKind(PollingKind):
    name, label, Source = "feed", "Feed", FeedSource
    description = "Starts a workflow for each new item of an RSS, Atom or JSON feed."
    item_schema = types.BUILT_IN["FeedItem"]
    credential_types = ("basic", "secret")

    class Settings(PollSettings):
        url: specs.Template = Field(description="The feed's URL. It may read variables, as {Env.name}.")

    def needs_credential(self, settings: Any) -> bool:
        return False

    def watches(self, plan: Plan) -> str:
        return Location.of(plan).identity

    def check(self, plan: Plan) -> Iterator[Problem]:
        for reference in expressions.references_in(plan.settings.url):
            if not reference.starts_at("Env"):
                yield Problem(("with", "url"), f"{reference.source}: a feed's URL can read only Env.")
                return
        try:
            check_hosts(plan, Location.of(plan))
        except OutboundError as error:
            yield Problem(("with", "url"), str(error))
        except CredentialError:  # its secret may come later; until then, a poll says what is missing
            pass
