"""What the three kinds share: the item and the filters."""

from collections.abc import Iterator
from typing import Any

from fluxo.schema.types import BUILT_IN
from triggers.kinds.mail.message import bare_id
from triggers.kinds.mail.settings import MailSettings
from triggers.pipeline import Plan
from triggers.polling.kind import PollingKind

GONE = "the message was deleted or moved before Fluxo could fetch it"


class MailKind(PollingKind):
    Settings: type[MailSettings] = MailSettings
    item_schema = BUILT_IN["Email"]

    def why_unwanted(self, plan: Plan, item: Any) -> str | None:
        return next(_objections(plan.settings, item if isinstance(item, dict) else {}), None)

    def store_keys(self, name: str) -> list[str]:
        return [bare_id(name)]


def _objections(settings: MailSettings, item: dict[str, Any]) -> Iterator[str]:
    sender, recipients = _list(item.get("from")), _list(item.get("to")) + _list(item.get("cc"))
    subject = str(item.get("subject") or "").casefold()
    if settings.senders and not _any_fits(settings.senders, sender):
        yield f"it is not from {' or '.join(settings.senders)}"
    if settings.to and not _any_fits(settings.to, recipients):
        yield f"it is not addressed to {' or '.join(settings.to)}"
    if settings.subject and not any(words.casefold() in subject for words in settings.subject):
        yield "its subject does not contain " + " or ".join(f'"{words}"' for words in settings.subject)
    if settings.unread_only and item.get("unread") is False:
        yield "it had been read already"
    # Without the body it is not known, and a message must not be lost for that.
    if settings.has_attachment is not None and not item.get("content_omitted"):
        files = _list(item.get("attachments"))
        has_one = any(not (isinstance(file, dict) and file.get("inline")) for file in files)
        if has_one != settings.has_attachment:
            yield "it has an attachment" if has_one else "it has no attachment"


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _any_fits(patterns: list[str], addresses: list[Any]) -> bool:
    return any(
        _fits(pattern.casefold(), str(address).casefold()) for pattern in patterns for address in addresses
    )


def _fits(pattern: str, address: str) -> bool:
    """Match an address. A domain must end it, or ann@example.com would let in ann@example.com.evil.test."""
    local, _, domain = pattern.partition("@")
    if not domain:
        return pattern in address
    return address == pattern if local else address.endswith(pattern)
