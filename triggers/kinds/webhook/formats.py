"""The data in a call, read in the format that its webhook takes."""

from dataclasses import dataclass, field
from typing import Any

from django.utils.http import parse_header_parameters

from fluxo.schema import bodies
from fluxo.schema.problems import Problem, Refused
from triggers.kinds.webhook import forms, multipart, xml, xsd
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.spec import Settings

MEDIA_TYPES = {
    "json": "application/json",
    "xml": "application/xml",
    "form": forms.MEDIA_TYPE,
    "text": "text/plain",
    "none": "text/plain",
}
_FORMS = (forms.MEDIA_TYPE, multipart.MEDIA_TYPE)
_ENDINGS = {"json": ("/json", "+json"), "xml": ("/xml", "+xml"), "form": _FORMS}


@dataclass(slots=True)
class Data:
    value: Any
    needs_coercion: bool = False  # its fields are all text, whatever they stand for
    problems: list[Problem] = field(default_factory=list)


def read(call: Call, settings: Settings) -> Data:
    """Return the data of a call, which must be masked already. Raises `Refused`."""
    if call.method == "GET":
        parts = (call.query if call.data_query is None else call.data_query).split("&")
        query = "&".join(part for part in parts if not part.startswith("api_key="))
        return _of_form(forms.read(query.encode()), settings)
    if settings.data_type == "none":
        return Data({})
    if settings.data_type == "json" and (inside := _json_in_form(call, settings)):
        return inside
    _check_media_type(call, settings)
    return _of_body(call, settings)


def _of_body(call: Call, settings: Settings) -> Data:
    if settings.data_type == "form":
        return _of_form(_fields(call), settings)
    body, charset = _body(call), _charset(call)
    if settings.data_type == "json":
        return Data(bodies.read_json(body, charset))
    if settings.data_type == "text":
        return Data(bodies.decode(body, charset))
    text = xml.text_of(body, charset)
    return Data(xml.read(text)[1], True, xsd.problems(settings.xsd, text) if settings.xsd else [])


def _json_in_form(call: Call, settings: Settings) -> Data | None:
    """Let one URL take both JSON and a form that wraps it, as Slack sends events and interactions."""
    if not settings.json_field or call.media_type not in _FORMS or call.body.lstrip()[:1] in (b"{", b"["):
        return None
    fields = _fields(call)
    return _of_form(fields, settings) if settings.json_field in fields else None


def _of_form(fields: dict[str, Any], settings: Settings) -> Data:
    if (name := settings.json_field) is None or name not in fields:
        return Data(fields, needs_coercion=True)
    if not isinstance(fields[name], str):
        raise Refused(Problem((name,), "This field must be given once, as JSON text."))
    try:
        return Data(bodies.read_json(fields[name].encode()))
    except Refused as refusal:
        raise Refused(Problem((name,), str(refusal).replace("The body", "This field"))) from None


def _fields(call: Call) -> dict[str, Any]:
    if call.media_type == multipart.MEDIA_TYPE:
        return forms.nested(multipart.fields(_body(call), call.headers["content-type"]))
    return forms.read(_body(call), _charset(call))


def _check_media_type(call: Call, settings: Settings) -> None:
    data_type, sent = settings.data_type, call.media_type
    fits = sent.startswith("text/") if data_type == "text" else sent.endswith(_ENDINGS[data_type])
    if not fits and not settings.any_content_type:
        had = f"it was {sent[:100]}" if sent else "there was none"
        raise Refused(f"Send the body with Content-Type: {_taken(settings)}; {had}.")


def _taken(settings: Settings) -> str:
    forms_taken, own = " or ".join(_FORMS), MEDIA_TYPES[settings.data_type]
    if settings.data_type == "json" and settings.json_field:
        return f"{own}, or as the field {settings.json_field} of {forms_taken}"
    return forms_taken if settings.data_type == "form" else own


def _body(call: Call) -> bytes:
    if call.is_compressed:
        return bodies.gunzip(call.body)
    if not call.was_decompressed and call.encoding.startswith(("gzip", "deflate", "br", "zstd")):
        raise Refused("Send the body uncompressed, without Content-Encoding, or compressed with gzip alone.")
    return call.body


def _charset(call: Call) -> str | None:
    full = call.headers.get("content-type", "")
    return (parse_header_parameters(full)[1].get("charset") or None) if ";" in full else None
