"""The settings that the three kinds of mail trigger share."""

from typing import Annotated

from pydantic import Field, StringConstraints

from fluxo.schema import specs
from triggers.polling.source import PollSettings

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=1000)]
AnyOf = Annotated[list[Words], specs.OneOrMore]
_ADDRESS = "a whole address, a domain such as @example.com, or any part of an address"


class MailSettings(PollSettings):
    folder: Words = Field("INBOX", description="The folder to watch, without the folders in it.")
    senders: AnyOf = Field(
        [], alias="from", title="From", description=f"Only mail from one of these: {_ADDRESS}."
    )
    to: AnyOf = Field([], description=f"Only mail with one of these in To or Cc: {_ADDRESS}.")
    subject: AnyOf = Field([], description="Only mail whose subject contains one of these, in any case.")
    unread_only: bool = Field(False, description="Only mail that is still unread when Fluxo finds it.")
    has_attachment: bool | None = Field(
        None,
        description="Only mail with, or only mail without attachments. Pictures in the text do not count.",
    )
    include_content: bool = Field(True, description="Give the content of attachments, as base64.")


class GmailSettings(MailSettings):
    folder: Words = Field("INBOX", description="The label to watch, such as INBOX or Clients/Acme.")
    query: Words | None = Field(
        None, description="Only mail that this Gmail search finds, such as filename:pdf."
    )
