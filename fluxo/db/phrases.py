"""A JSON column whose rows mostly repeat the same words, and are too short for the database to compress."""

from typing import Any, ClassVar

from fluxo.db.fields import JsonText

_CODES = tuple(map(chr, range(1, 32)))


class PhrasedJson(JsonText):
    """Stores each of `phrases` as one control character, which JSON text never holds. The rest stays searchable.

    A phrase's place is its code, so a subclass may only append to them, up to 31.
    """

    phrases: ClassVar[tuple[str, ...]] = ()

    def get_prep_value(self, value: Any) -> str | None:
        if (text := super().get_prep_value(value)) is None:
            return None
        for code, phrase in zip(_CODES, self.phrases, strict=False):
            if phrase in text:
                text = text.replace(phrase, code)
        return text

    def from_db_value(self, value: str | None, expression: object, connection: object) -> Any:
        for code, phrase in zip(_CODES, self.phrases, strict=False):
            if value and code in value:
                value = value.replace(code, phrase)
        return super().from_db_value(value, expression, connection)

    @classmethod
    def codes_holding(cls, text: str) -> list[str]:
        """Return the codes that a search for this text must look for as well."""
        return [
            code for code, phrase in zip(_CODES, cls.phrases, strict=False) if text.lower() in phrase.lower()
        ]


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
