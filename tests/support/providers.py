"""One local server that stands in for Google, Microsoft and Dropbox: their OAuth, and the APIs that tests add.

    from tests.support.providers import providers  # the fixture, in a conftest.py

    providers.apis["www.googleapis.com"] = lambda call: (200, {...})  # only called with a valid token
    fluxo.apply(credentials={"account": providers.credential("google")}, ...)
    providers.fail("/changes", (503, {}), after=1)

Other processes need `providers.environment`.
"""

import base64
import hashlib
import json
import secrets
from dataclasses import dataclass
from functools import cache
from urllib.parse import parse_qs, parse_qsl, unquote, urlencode, urlsplit

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.support.receiver import Receiver

ACCOUNT = "office@example.com"
CLIENT_ID, CLIENT_SECRET = "the-client-id", "the-client-secret"
ROBOT = "fluxo@project.iam.gserviceaccount.com"
_JWT_GRANT = "urn:ietf:params:oauth:grant-type:jwt-bearer"


@dataclass
class Call:
    method: str
    host: str
    path: str  # decoded, without the query
    query: dict  # the last value of each name
    lists: dict  # all values of each name
    headers: object
    body: bytes
    stream: object

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class _Fault:
    text: str
    reply: object
    after: int
    times: int


def google_error(status, reason, message=""):
    return status, {"error": {"code": status, "message": message, "errors": [{"reason": reason}]}}


def graph_error(status, code, message="", headers=()):
    return status, {"error": {"code": code, "message": message}}, dict(headers)


def dropbox_error(status, summary, **more):
    return status, {"error_summary": f"{summary}/..", "error": {".tag": summary.partition("/")[0], **more}}


@cache
def _robot_key():
    key = rsa.generate_private_key(65537, 2048)
    pem, formats = serialization.Encoding.PEM, serialization
    private = key.private_bytes(pem, formats.PrivateFormat.PKCS8, formats.NoEncryption())
    return private.decode(), key.public_key().public_bytes(pem, formats.PublicFormat.SubjectPublicKeyInfo)


def _base64(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Providers(Receiver):
    def __init__(self):
        super().__init__()
        self.default = self._response
        self.environment = {"FLUXO_PROVIDER_URL": self.url}
        self.apis = {}  # host: a function of a `Call` that gives a reply as `Receiver` takes it
        self.calls = []  # to the APIs
        self.grants = []  # the forms that the token endpoints got, with an assertion's claims
        self.signed_in = ACCOUNT  # who gives a consent
        self.access_tokens, self.refresh_tokens = set(), set()
        self._codes, self._faults = {}, []

    def credential(self, type, *, connected=True, **more):
        """An entry for `credentials`."""
        entry = {"type": type, "account": ACCOUNT, "client_id": CLIENT_ID, "client_secret": CLIENT_SECRET}
        return entry | ({"refresh_token": self._new(self.refresh_tokens)} if connected else {}) | more

    def service_account(self, **more):
        key = {"type": "service_account", "client_email": ROBOT, "private_key": _robot_key()[0]}
        return {"type": "google", "service_account_key": json.dumps(key), **more}

    def app_only(self, **more):
        return self.credential("microsoft", connected=False, app_only=True, tenant="example.com") | more

    def expire_tokens(self):
        self.access_tokens.clear()

    def revoke(self):
        self.access_tokens.clear()
        self.refresh_tokens.clear()

    def fail(self, text, reply, *, after=0, times=1):
        """Of the requests with `text` in their URL, let `after` pass, then give this reply.

        None hangs up. A function of the `Call` gives the reply.
        """
        self._faults.append(_Fault(text, reply, after, times))

    def _response(self, request, stream):
        parts = urlsplit(request.path)
        host, _, path = parts.path[1:].partition("/")
        query, lists = dict(parse_qsl(parts.query)), parse_qs(parts.query)
        call = Call(
            request.method, host, unquote(f"/{path}"), query, lists, request.headers, request.body, stream
        )
        is_token, is_consent = path.endswith("token"), path.endswith(("/auth", "/authorize"))
        if not (is_token or is_consent):
            self.calls.append(call)
        for fault in self._faults:
            if fault.times and fault.text in unquote(request.path):
                fault.after -= 1
                if fault.after < 0:
                    fault.times -= 1
                    return fault.reply(call) if callable(fault.reply) else fault.reply
        if is_token:
            return self._token(call)
        if is_consent:
            return self._consent(call)
        if call.headers.get("Authorization", "").removeprefix("Bearer ") not in self.access_tokens:
            return self._unauthorised(host)
        if call.path == "/2/users/get_current_account":
            return 200, {"email": self.signed_in}
        return self.apis[host](call)

    def _unauthorised(self, host):
        if "dropbox" in host:
            return dropbox_error(401, "expired_access_token")
        if "google" in host:
            return google_error(401, "authError", "Invalid Credentials")
        return graph_error(
            401, "InvalidAuthenticationToken", "Lifetime validation failed, the token is expired."
        )

    def _new(self, valid):
        valid.add(token := secrets.token_urlsafe())
        return token

    def _consent(self, call):
        self._codes[code := secrets.token_urlsafe()] = call.query
        back = urlencode({"code": code, "state": call.query["state"]})
        return 302, b"", {"Location": f"{call.query['redirect_uri']}?{back}"}

    def _token(self, call):
        self.grants.append(form := dict(parse_qsl(call.body.decode())))
        granted = {"token_type": "Bearer", "expires_in": 3599}
        if form["grant_type"] == _JWT_GRANT:
            form |= jwt.decode(form["assertion"], _robot_key()[1], audience=f"https://{call.host}{call.path}")
        elif (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client", "error_description": "The client secret is wrong."}
        elif form["grant_type"] == "refresh_token":
            if form["refresh_token"] not in self.refresh_tokens:
                return 400, {
                    "error": "invalid_grant",
                    "error_description": "Token has been expired or revoked.",
                }
            if "microsoft" in call.host:
                granted["refresh_token"] = self._new(self.refresh_tokens)
        elif form["grant_type"] == "authorization_code":
            if not (more := self._redeem_code(call.host, form)):
                return 400, {"error": "invalid_grant", "error_description": "The code is not valid."}
            granted |= more
        return 200, granted | {"access_token": self._new(self.access_tokens)}

    def _redeem_code(self, host, form):
        asked = self._codes.pop(form["code"], {})
        challenge = _base64(hashlib.sha256(form["code_verifier"].encode()).digest())
        if (asked.get("code_challenge"), asked.get("redirect_uri")) != (challenge, form["redirect_uri"]):
            return None
        scopes, granted = asked["scope"].split(), {"scope": asked["scope"]}
        if (
            "offline" in (asked.get("access_type"), asked.get("token_access_type"))
            or "offline_access" in scopes
        ):
            granted["refresh_token"] = self._new(self.refresh_tokens)
        if "openid" in scopes:
            claims = {"preferred_username" if "microsoft" in host else "email": self.signed_in}
            parts = (json.dumps({"alg": "RS256"}), json.dumps(claims), "signature")
            granted["id_token"] = ".".join(_base64(part.encode()) for part in parts)
        return granted


@pytest.fixture
def providers(monkeypatch):
    with Providers() as server:
        monkeypatch.setenv("FLUXO_PROVIDER_URL", server.url)
        yield server
