"""Shell lines that call a webhook as its sender would. They read the secret from $KEY."""

import hashlib
from shlex import quote
from urllib.parse import parse_qsl

from triggers.kinds.webhook.calls import Call
from triggers.kinds.webhook.senders import Sender, Signer

_STANDARD_KEY = (
    """-mac HMAC -macopt hexkey:$(printf %s "${KEY#whsec_}" | base64 -d | od -An -v -tx1 | tr -d ' \\n')"""
)
_ENCODE = {"hex": "od -An -v -tx1 | tr -d ' \\n'", "base64": "openssl base64 -A"}
# For each scheme: what is signed, and the headers.
_SCHEMES = {
    "none": ("", []),
    "api_key": ("", ["Authorization: Bearer $KEY"]),
    "gitlab": ("", ["X-Gitlab-Token: $KEY"]),
    "standard": (
        '"msg_$NOW.$NOW.$BODY"',
        ["webhook-id: msg_$NOW", "webhook-timestamp: $NOW", "webhook-signature: v1,$SIGNATURE"],
    ),
    "stripe": ('"$NOW.$BODY"', ["Stripe-Signature: t=$NOW,v1=$SIGNATURE"]),
    "slack": ('"v0:$NOW:$BODY"', ["X-Slack-Request-Timestamp: $NOW", "X-Slack-Signature: v0=$SIGNATURE"]),
}


def command(auth: str, sender: Sender, call: Call) -> str:
    url, body = f"{call.url}?{call.query}".removesuffix("?"), call.body.decode()
    signed, headers = _SCHEMES.get(auth, ('"$BODY"', []))
    if auth == "twilio":
        url, signed = _for_twilio(call, url)
    before, options = [], [f'-H "{header}"' for header in headers]
    if isinstance(sender, Signer):
        key = _STANDARD_KEY if auth == "standard" else '-hmac "$KEY"'
        digest = f"openssl dgst -{sender.algorithm} {key} -binary | {_ENCODE[sender.encoding]}"
        before = [f"BODY={quote(body)}", *(["NOW=$(date +%s)"] if "$NOW" in "".join(headers) else [])]
        before.append(f"SIGNATURE=$(printf %s {signed} | {digest})")
        options = options or [f'-H {quote(f"{sender.header}: {sender.prefix}")}"$SIGNATURE"']
    if call.method != "GET":
        options.append(f"-H {quote(f'Content-Type: {call.media_type}')}")
        options.append('--data-raw "$BODY"' if before else f"--data-raw {quote(body)}")
    how = {"POST": "", "GET": " --globoff"}.get(call.method, f" -X {call.method}")
    return "\n".join([*before, " \\\n  ".join([f"curl{how} {quote(url)}", *options])])


def _for_twilio(call: Call, url: str) -> tuple[str, str]:
    if call.method == "GET" or call.media_type.endswith("urlencoded"):
        fields = sorted(set(parse_qsl(call.body.decode(), keep_blank_values=True)))
        return url, quote(url + "".join(name + value for name, value in fields))
    url += f"?bodySHA256={hashlib.sha256(call.body).hexdigest()}"
    return url, quote(url)
