"""The type `oauth2`, against oidc-provider. A refresh token that is used twice there revokes the whole grant."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from fluxo.core.models import Credential
from tests.support import oidc
from tests.support.documents import webhook, workflow
from tests.support.steps import act
from tests.support.web_servers import OidcProvider


@pytest.fixture(scope="module")
def shared_provider():
    with OidcProvider() as server:
        yield server


class Shop:
    """The credential `erp`, a webhook whose runs use it, and a manager's browser."""

    def __init__(self, fluxo, provider):
        self.fluxo, self.provider, self._earlier = fluxo, provider, len(oidc.ask(provider, "/grants"))
        fluxo.apply()
        self.browser = fluxo.member("manager", "manage")

    def apply(self, entry, url=None):
        step = act("http", "call", {"url": url or f"{self.provider.url}/me", "credential": "erp"}, retries=0)
        said = self.fluxo.apply(
            credentials={"erp": entry}, workflows={"flow": workflow(step)}, triggers={"hook": webhook()}
        )
        self.page = f"/admin/core/credential/{Credential.objects.get(slug='erp').pk}/change/"
        return said

    def read(self, path):
        return html.unescape(self.browser.get(path).content.decode())

    def connect(self, page=None):
        button = re.search(r'action="(/admin/oauth/connect/[^"]*)"', self.read(page or self.page))[1]
        back = oidc.give_consent(self.provider, self.browser.post(button)["Location"])
        return html.unescape(self.browser.get(back, follow=True).content.decode())

    def statuses(self, count=1):
        """Start that many runs at once, and return how they ended."""
        for _ in range(count):
            self.fluxo.call({})
        self.fluxo.work()
        return [run["status"] for run in self.fluxo.runs()[-count:]]

    def grants(self):
        return oidc.ask(self.provider, "/grants")[self._earlier :]


@pytest.fixture
def shop(fluxo, shared_provider):
    return Shop(fluxo, shared_provider)


@pytest.mark.once
@pytest.mark.parametrize("client_auth", ["basic", "body"])
def test_client_credentials_get_one_token_for_many_runs_and_it_shows_nowhere(shop, receiver, client_auth):
    receiver.default = lambda request, _: (200, {"echo": request.headers["Authorization"]})
    shop.apply(oidc.credential(shop.provider, client_auth, consent=False), receiver.url)
    assert shop.statuses(3) == ["succeeded"] * 3 and shop.grants() == ["client_credentials"]
    [token] = {request.headers["Authorization"].removeprefix("Bearer ") for request in receiver.requests}
    known = oidc.ask(shop.provider, "/token/introspection", {"token": token})
    assert (known["active"], known["scope"]) == (True, "orders")
    assert token not in str(shop.fluxo.runs()) + shop.read(shop.page) and "/oauth/connect/" not in shop.read(
        shop.page
    )


def test_after_connect_each_expiry_costs_one_renewal_also_after_an_apply_and_a_new_key(shop, clock, settings):
    shop.apply(entry := oidc.credential(shop.provider))
    assert "Connected." in shop.connect()
    assert shop.statuses() == ["succeeded"] and shop.grants() == ["authorization_code"]
    clock.skip(minutes=59)
    assert shop.statuses(12) == ["succeeded"] * 12
    assert shop.apply(entry) == "No changes.\n"
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new key", [settings.SECRET_KEY]
    shop.fluxo.command("rotate_key")
    settings.SECRET_KEY_FALLBACKS = []
    clock.skip(hours=2)
    assert shop.statuses(12) == ["succeeded"] * 12
    assert shop.grants() == ["authorization_code", "refresh_token", "refresh_token"]


def given_refresh_token(provider):
    """Get one as a user would without Fluxo's console, with the example verifier of RFC 7636."""
    query = "client_id=body&response_type=code&scope=openid+offline_access&prompt=consent&code_challenge_method=S256"
    query += (
        f"&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM&redirect_uri={provider.redirect_uri}"
    )
    code = dict(parse_qsl(urlsplit(oidc.give_consent(provider, f"{provider.url}/auth?{query}")).query))[
        "code"
    ]
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": provider.redirect_uri}
    form["code_verifier"] = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
    return oidc.ask(provider, "/token", form)["refresh_token"]


@pytest.mark.once
def test_applying_a_file_again_does_not_put_its_used_refresh_token_back_but_a_new_one_counts(shop, clock):
    for _ in range(2):
        entry = oidc.credential(shop.provider, "body", refresh_token=given_refresh_token(shop.provider))
        assert "erp" in shop.apply(entry)
        assert shop.statuses() == ["succeeded"]
        assert shop.apply(entry) == "No changes.\n"
        clock.skip(hours=1)
        assert shop.statuses() == ["succeeded"]
    assert shop.grants() == ["authorization_code", "refresh_token", "refresh_token"] * 2


@pytest.mark.once
def test_a_revoked_grant_needs_attention_and_after_reconnect_its_runs_are_retried(shop):
    token = given_refresh_token(shop.provider)
    shop.apply(oidc.credential(shop.provider, "body", refresh_token=token))
    assert shop.statuses() == ["succeeded"]
    oidc.ask(shop.provider, "/token/revocation", {"token": token})
    assert shop.statuses(2) == ["failed"] * 2
    overview = shop.read("/admin/")
    assert "the access was revoked or has expired" in overview and ">Reconnect</button>" in overview
    assert b"Reconnect</button>" not in shop.fluxo.member("operator", "operate").get("/admin/").content

    page = shop.connect("/admin/")
    assert "Runs that failed for this credential: 2." in page and "Reconnect</button>" not in shop.read(
        "/admin/"
    )
    retry = re.search(r'href="([^"]*)">Retry them', page)[1]
    shop.browser.post(retry)
    shop.fluxo.work()
    assert [run["status"] for run in shop.fluxo.runs()] == ["succeeded"] * 3
