"""A JSON column whose rows mostly repeat the same words, and are too short for the database to compress."""

import re
from typing import Any, ClassVar

from fluxo.db.fields import JsonText

_CODE = re.compile("[\x01-\x1f]")


class PhrasedJson(JsonText):
    """Stores each of `phrases` as one control character, which JSON text never holds. The rest stays searchable.

    A phrase's place is its code, so a subclass may only append to them, up to 31.
    """

    phrases: ClassVar[tuple[str, ...]] = ()

    def get_prep_value(self, value: Any) -> str | None:
        if (text := super().get_prep_value(value)) is None:
            return None
        for code, phrase in enumerate(self.phrases, 1):
            text = text.replace(phrase, chr(code))
        return text

    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        text = value and _CODE.sub(lambda code: self.phrases[ord(code[0]) - 1], value)
        return super().from_db_value(text, expression, connection)

    @classmethod
    def codes_holding(cls, text: str) -> list[str]:
        """Return the codes that a search for this text must look for as well."""
        return [chr(code) for code, phrase in enumerate(cls.phrases, 1) if text.lower() in phrase.lower()]


class MetaJson(PhrasedJson):
    """What came with a payload: mostly the method and headers of an HTTP request."""

    phrases = (
        '{"method":"POST","headers":{',
        '"},"query":{},"content_type":"',
        '"content-type":"application/json',
        '"authorization":"********',
        '"accept":"*/*',
        '"accept-encoding":"',
        '"connection":"keep-alive',
        '"content-length":"',
        '"idempotency-key":"',
        '"user-agent":"',
        '"host":"',
        '"x-forwarded-for":"',
        '"x-forwarded-proto":"https',
        'application/json","signature":{"scheme":"',
        '","verified":true},"webhook_id":',
        "api_key",
        "gzip, deflate",
        "identity",
    )
