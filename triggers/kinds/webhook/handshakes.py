"""Requests that only ask about a webhook: HEAD, a browser's preflight and a sender's challenge. None is stored."""

import hmac

from fluxo.web.messages import Response
from triggers.kinds.webhook import keys
from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.senders import ApiKey, Unproven
from triggers.kinds.webhook.spec import Settings
from triggers.pipeline import Plan

# Webhooks share the console's origin, so no response with a user's text may act as one of its pages.
SANDBOX = {"Content-Security-Policy": "sandbox"}
_META_CHALLENGE = "hub.challenge"


def response_to(plan: Plan, call: Call) -> Response | None:
    """Return the response to a handshake, or None for an ordinary call. Raises `Unproven` and `CredentialError`."""
    settings: Settings = plan.settings
    if call.method == "OPTIONS" and _is_allowed(settings, call):
        return _preflight(settings, call)
    if call.query and (challenge := _challenge(plan, call)) is not None:
        return Response(200, challenge.encode(), headers=dict(SANDBOX))
    if call.method == "HEAD":
        if settings.auth == "api_key":
            ApiKey().verify(call, keys.accepted(plan.credential()))
        return Response(200)
    return None


def cors_headers(settings: Settings, call: Call) -> dict[str, str]:
    """Return the headers that every response to this call needs."""
    if not settings.origins:
        return {}
    allowed = {
        "Access-Control-Allow-Origin": call.headers.get("origin", ""),
        "Access-Control-Expose-Headers": "*",
    }
    return {"Vary": "Origin"} | (allowed if _is_allowed(settings, call) else {})


def _is_allowed(settings: Settings, call: Call) -> bool:
    origin = call.headers.get("origin")
    return bool(origin and (origin.lower() in settings.origins or "*" in settings.origins))


def _preflight(settings: Settings, call: Call) -> Response:
    asked = (
        call.headers.get("access-control-request-headers") or "authorization, content-type, idempotency-key"
    )
    headers = {
        "Access-Control-Allow-Methods": ", ".join(settings.methods),
        "Access-Control-Allow-Headers": asked,
        "Access-Control-Max-Age": "600",
    }
    return Response(204, headers=headers)


def _challenge(plan: Plan, call: Call) -> str | None:
    settings: Settings = plan.settings
    if settings.auth == "meta" and (challenge := call.parameter(_META_CHALLENGE)) is not None:
        expected = (plan.credential().fields.verify_token or "").strip()
        if not expected:
            raise Unproven("The webhook's credential has no verify_token.")
        if not hmac.compare_digest((call.parameter("hub.verify_token") or "").encode(), expected.encode()):
            raise Unproven("The hub.verify_token is wrong.")
        return challenge
    return call.parameter(settings.challenge) if settings.challenge else None
