"""What steps and polls do with tokens, against token endpoints that misbehave on demand."""

from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

import pytest
from django.db import OperationalError
from django.utils import timezone

from fluxo.core.models import Credential, Grant
from tests.support.documents import webhook, workflow
from tests.support.polled_api import PolledApi
from tests.support.providers import ACCOUNT
from tests.support.receiver import Receiver
from tests.support.steps import act

pytestmark = pytest.mark.once


class Issuer(Receiver):
    def __init__(self, fluxo, api):
        super().__init__()
        self.fluxo, self.api = fluxo, api
        self.default = lambda *_: (200, {"access_token": f"token-{len(self.requests)}", "expires_in": "600"})

    def entry(self, **more):
        return {
            "type": "oauth2",
            "token_url": self.url,
            "client_id": "id",
            "client_secret": "the-secret",
            **more,
        }

    def apply(self, **more):
        use(self.fluxo, self.entry(**more), self.api.url)

    def forms(self):
        return [dict(parse_qsl(request.body.decode())) for request in self.requests]

    def sent(self):
        return [request.headers["Authorization"].removeprefix("Bearer ") for request in self.api.requests]


def use(fluxo, entry, url, retries=0):
    step = act("http", "call", {"url": url, "credential": "erp"}, retries=retries)
    fluxo.apply(credentials={"erp": entry}, workflows={"flow": workflow(step)}, triggers={"hook": webhook()})


def run(fluxo):
    fluxo.call({})
    fluxo.work()
    return fluxo.runs()[-1]


@pytest.fixture
def issuer(fluxo, receiver):
    with Issuer(fluxo, receiver) as server:
        yield server


def test_a_401_gets_one_renewal_that_costs_no_attempt(fluxo, issuer, receiver):
    issuer.apply(token_parameters={"audience": "erp"}, rate={"times": 2, "per": "1h"})
    receiver.replies = [(401, {})]
    done = run(fluxo)
    assert (done["status"], done["steps"][0]["attempts"]) == ("succeeded", 1)
    receiver.default = 401, {}
    assert "401" in run(fluxo)["error"]["message"]
    assert issuer.sent() == ["token-1", "token-2", "token-2", "token-3"]
    assert issuer.forms()[0] == {"grant_type": "client_credentials", "audience": "erp"}


def test_an_omitted_refresh_token_is_kept_and_an_outage_does_not_stop_a_valid_token(fluxo, issuer, clock):
    issuer.apply(refresh_token="first")
    issuer.replies = [(200, {"access_token": "a", "refresh_token": "second", "expires_in": 600}), (503, {})]
    for minutes in (0, 7, 2, 0, 10):
        clock.skip(minutes=minutes)
        assert run(fluxo)["status"] == "succeeded"
    assert issuer.sent() == ["a", "a", "a", "token-3", "token-4"]
    assert [form["refresh_token"] for form in issuer.forms()] == ["first", "second", "second", "second"]


def test_a_rotated_token_outlasts_a_short_outage_of_the_database_and_is_stored_first(
    fluxo, issuer, monkeypatch
):
    issuer.apply(refresh_token="first")
    issuer.replies = [(200, {"access_token": "a", "refresh_token": "second"})]
    sent_by_then, save = [], Grant.save

    def save_at_the_second_try(grant, *arguments, **options):
        if grant.sealed:
            sent_by_then.append(len(issuer.api.requests))
            if len(sent_by_then) == 1:
                raise OperationalError
        save(grant, *arguments, **options)

    monkeypatch.setattr(Grant, "save", save_at_the_second_try)
    issuer.api.replies = [(401, {})]
    assert run(fluxo)["status"] == "succeeded" and sent_by_then[:2] == [0, 0]
    assert [form["refresh_token"] for form in issuer.forms()] == ["first", "second"]


def test_a_token_endpoint_that_goes_wrong_is_named_as_the_cause(fluxo, issuer, receiver):
    issuer.apply(refresh_token="the-refresh-token")
    echo = {"error": "invalid_request", "error_description": "the-secret, the-refresh-token"}
    for reply, cause in [
        ((200, {"error": "invalid_client", "error_description": "Unknown"}), "200 (invalid_client: Unknown)"),
        ((200, {"error": "invalid_grant"}), 'Reconnect the credential "erp"'),
        ((200, b"<html>"), 'responded without a token for the credential "erp"'),
        ((200, {"access_token": ""}), "without a token"),
        ((500, b""), 'No token for the credential "erp"'),
        ((400, echo), "invalid_request: ********, ********"),
    ]:
        issuer.default = reply
        assert cause in run(fluxo)["error"]["message"]
    manager = fluxo.member("manager", "manage")
    assert b"Credential <a" in manager.get("/admin/").content
    with Receiver("127.0.0.2") as forbidden:
        issuer.apply(token_url=forbidden.url)
        assert b"Credential <a" not in manager.get("/admin/").content
        assert "FLUXO_ALLOW_NETWORKS" in run(fluxo)["error"]["message"]
    assert receiver.requests == forbidden.requests == []


def test_a_consent_without_a_refresh_token_lasts_as_long_as_its_access_token(fluxo, issuer, receiver, clock):
    issuer.apply(authorize_url=f"{issuer.url}/authorize")
    assert "not connected yet" in run(fluxo)["error"]["message"]
    browser = fluxo.member("manager", "manage")
    asked = browser.post(f"/admin/oauth/connect/{Credential.objects.get(slug='erp').pk}/")["Location"]
    browser.get(
        "/admin/oauth/callback/", {"code": "c", "state": dict(parse_qsl(urlsplit(asked).query))["state"]}
    )
    receiver.replies = [(401, {})]
    assert "cannot be renewed" in run(fluxo)["error"]["message"]
    clock.skip(minutes=9)
    assert run(fluxo)["status"] == "succeeded"
    clock.skip(minutes=2)
    assert "gave no refresh token" in run(fluxo)["error"]["message"]
    assert issuer.sent() == ["token-1"] * 2 and len(issuer.requests) == 1


def test_a_renewal_that_a_dead_worker_began_is_taken_over(fluxo, issuer, clock):
    issuer.apply()
    run(fluxo)
    clock.skip(minutes=9)
    Grant.objects.update(lease=uuid4(), leased_at=timezone.now())
    run(fluxo)
    clock.skip(seconds=30)
    run(fluxo)
    assert issuer.sent() == ["token-1", "token-1", "token-2"]


def test_removing_a_credential_removes_its_tokens(fluxo, issuer):
    issuer.apply()
    run(fluxo)
    fluxo.apply("--prune")
    issuer.apply()
    run(fluxo)
    assert issuer.sent() == ["token-1", "token-2"]


def test_a_poll_renews_between_its_pages_and_masks_the_token(fluxo, issuer, receiver):
    api = PolledApi(fluxo)
    api.apply(
        receiver.url,
        start="all",
        trigger={"credential": "erp"},
        sections={"credentials": {"erp": issuer.entry()}},
    )
    receiver.replies = [(200, [{"id": 1}], {"Link": "<?p=2>; rel=next"}), (401, {}), (200, [{"id": 2}])]
    assert api.fired() == ["1", "2"] and issuer.sent() == ["token-1", "token-1", "token-2"]
    receiver.default = 403, b"token-2 may not"
    assert '"******** may not". It refuses the credential "erp".' in api.failure()


@pytest.mark.parametrize(
    ("type", "host"),
    [
        ("google", "sheets.googleapis.com"),
        ("microsoft", "graph.microsoft.com"),
        ("dropbox", "api.dropboxapi.com"),
    ],
)
def test_a_providers_credential_goes_to_its_own_hosts_unless_it_names_others(
    fluxo, providers, receiver, type, host
):
    providers.apis[host] = lambda call: (200, [{"id": 1}])
    entry = providers.credential(type, scopes=["https://example.com/sheets"])
    use(fluxo, entry, f"https://{host}/v1/rows")
    assert run(fluxo)["status"] == "succeeded"
    providers.expire_tokens()
    api = PolledApi(fluxo).apply(f"https://{host}/v1/rows", start="all", trigger={"credential": "erp"})
    assert api.fired() == ["1"] and len(providers.grants) == 2
    fluxo.apply("--prune", credentials={"erp": entry})

    use(fluxo, entry, receiver.url)
    assert "only, not to 127.0.0.1" in run(fluxo)["error"]["message"] and receiver.requests == []
    use(fluxo, entry | {"hosts": ["127.0.0.1"]}, receiver.url)
    assert run(fluxo)["status"] == "succeeded"
    assert receiver.requests[0].headers["Authorization"].removeprefix("Bearer ") in providers.access_tokens


def test_scopes_are_asked_for_at_connect_and_by_a_service_account(fluxo, providers):
    sheets = "https://www.googleapis.com/auth/spreadsheets"
    providers.apis["sheets.googleapis.com"] = lambda call: (200, {})
    use(fluxo, providers.service_account(account=ACCOUNT, scopes=sheets), "https://sheets.googleapis.com/v4")
    assert run(fluxo)["status"] == "succeeded" and providers.grants[0]["scope"] == sheets
    browser, pk = fluxo.member("manager", "manage"), Credential.objects.get(slug="erp").pk
    for type, scope, asked in [
        ("google", sheets, f"openid email {sheets}"),
        ("microsoft", "Chat.ReadWrite", "openid profile email offline_access Chat.ReadWrite"),
    ]:
        fluxo.apply(credentials={"erp": providers.credential(type, use_for="http", scopes=scope)})
        location = browser.post(f"/admin/oauth/connect/{pk}/")["Location"]
        assert dict(parse_qsl(urlsplit(location).query))["scope"] == asked
