"""What the tests of webhooks share: a type to fit, and the senders' side of each signature."""

import base64
import hmac
import time

from django.test import Client

from tests.support.documents import webhook, workflow

XML, FORM = "application/xml", "application/x-www-form-urlencoded"
SECRET = "whsec_" + base64.b64encode(b"a secret that senders share").decode()
TYPES = {
    "Line": {
        "type": "object",
        "properties": {"Code": {"type": "string"}, "Quantity": {"type": "integer", "minimum": 1}},
    },
    "Shipment": {
        "type": "object",
        "required": ["Reference"],
        "properties": {
            "Reference": {"type": "string"},
            "Customer": {"type": "string", "pattern": "^C[0-9]{3,}$"},
            "Weight": {"type": "number", "exclusiveMinimum": 2},
            "Fragile": {"type": "boolean"},
            "Due": {"$ref": "Date"},
            "Tags": {"type": "array", "items": {"type": "string"}},
            "Lines": {"type": "array", "items": {"$ref": "Line"}},
        },
    },
}


def typed(fluxo, type="Shipment", types=TYPES, secret=None, trigger=(), **settings):
    """The webhook `hook`, with these settings, whose data goes into the parameter `Shipment`."""
    hook = webhook(routes=[{"workflow": "flow", "parameter": "Shipment"}], **{"with": settings}) | dict(
        trigger
    )
    return fluxo.apply(
        types=types,
        credentials={"key": {"type": "secret", "value": secret}} if secret else {},
        workflows={"flow": workflow(parameters={"Shipment": {"type": type}})},
        triggers={"hook": hook},
    )


def started(fluxo):
    """The data of each run."""
    return [next(iter(run["parameters"].values())) for run in fluxo.runs()]


def errors(response, status=400):
    assert response.status_code == status, response.content
    return {error["path"]: error["message"] for error in response.json()["errors"]}


def send(body, headers=(), content_type="application/json", query="", method="POST"):
    return Client().generic(
        method, f"/organizations/acme/webhooks/hook{query}", body, content_type, headers=dict(headers)
    )


def signed(auth, body, secret=SECRET, id="id-1", age=0):
    """The headers that this sender adds."""
    now = int(time.time()) - age

    def mac(message, key=None):
        return hmac.digest(key or secret.encode(), message.encode() + body, "sha256")

    if auth == "standard":
        signature = base64.b64encode(mac(f"{id}.{now}.", base64.b64decode(secret[6:]))).decode()
        return {
            "webhook-id": id,
            "webhook-timestamp": str(now),
            "webhook-signature": f"v1a,x v1,AAAA v1,{signature}",
        }
    in_base64 = base64.b64encode(mac("")).decode()
    return {
        "api_key": {"Authorization": f"Bearer {secret}", "Idempotency-Key": id},
        "github": {"X-Hub-Signature-256": f"sha256={mac('').hex()}", "X-GitHub-Delivery": id},
        "stripe": {"Stripe-Signature": f"t={now},v1=00,v1={mac(f'{now}.').hex()},v0=00"},
        "shopify": {"X-Shopify-Hmac-Sha256": in_base64, "X-Shopify-Webhook-Id": id},
        "slack": {
            "X-Slack-Request-Timestamp": str(now),
            "X-Slack-Signature": f"v0={mac(f'v0:{now}:').hex()}",
        },
        "line": {"X-Line-Signature": in_base64},
        "gitlab": {"X-Gitlab-Token": secret, "Idempotency-Key": id},
        "hmac": {"X-Signature": mac("").hex().upper(), "Idempotency-Key": id},
    }[auth]
