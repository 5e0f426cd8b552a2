import base64
import hmac
import json
from urllib.parse import urlsplit

import pytest
from django.test import Client

from tests.support.shop import Shop, rule, step, tracked

pytestmark = pytest.mark.once
SECRET = "8c570fa6dd201bb328f1c1eac23a96d8"


@pytest.fixture
def line_shop(fluxo, receiver):
    credential = {
        "type": "line",
        "channel_secret": SECRET,
        "access_token": "token-1",
        "api_url": receiver.url,
    }
    return Shop(fluxo, {"credential": "line"}, {"credentials": {"line": credential}})


def call(body, signature=None):
    body = body if isinstance(body, bytes) else json.dumps({"events": body}).encode()
    signature = signature or base64.b64encode(hmac.digest(SECRET.encode(), body, "sha256")).decode()
    url = "/organizations/acme/channels/shop/line"
    return Client().post(url, body, "application/json", headers={"X-Line-Signature": signature})


def event(kind, event_id, **more):
    return {"type": kind, "webhookEventId": event_id, "source": {"type": "user", "userId": "U1"}, **more}


def test_lines_check_of_the_url_passes_and_a_wrong_signature_stores_nothing(line_shop):
    check = b'{"destination":"U8e742f61d673b39c7fff3cecb7536ef0","events":[]}'
    assert call(check, "GhRKmvmHys4Pi8DxkF4+EayaH0OqtJtaZxgTD9fMDLs=").status_code == 200
    assert call([event("follow", "e1")], "wrong").status_code == 401
    assert call(b"[]").status_code == 400
    assert line_shop.contacts() == {}


def test_each_event_fires_once_though_line_delivers_it_again(fluxo, line_shop):
    line_shop.apply(hello=tracked("follow"), tapped=tracked("postback"))
    follow = event("follow", "e1", deliveryContext={"isRedelivery": False})
    anonymous = event("follow", "e3", source={"type": "group"})
    assert call([follow, event("postback", "e2", postback={"data": "buy"}), anonymous]).status_code == 200
    call([follow | {"deliveryContext": {"isRedelivery": True}}])
    assert line_shop.decided(trigger="hello") == [("U1", "started"), ("U1", "duplicate")]
    assert "differs" not in fluxo.events(verdict="duplicate")[0]["reason"]
    assert fluxo.events(trigger="tapped")[0]["item"]["properties"]["postback"] == {"data": "buy"}


def test_lines_own_sample_calls_are_stored(line_shop, corpus):
    bodies = [path.read_bytes() for path in (corpus / "webhooks" / "line").glob("*.json")]
    assert {call(body).status_code for body in bodies} == {200}
    assert line_shop.contacts()


def test_a_push_keeps_its_retry_key_and_takes_409_for_sent(fluxo, line_shop, receiver, clock):
    line_shop.apply(hello=tracked("follow", steps=[step("line_push", text="Hi {Contact.name}")]))
    receiver.replies += [
        (500, {}),
        (409, {"sentMessages": [{"id": "1"}]}, {"X-Line-Accepted-Request-Id": "r1"}),
    ]
    line_shop.set("U1", name='"Mali"')
    line_shop.track("U1", "follow")
    fluxo.work()
    clock.skip(minutes=5)
    fluxo.work()
    first, second = receiver.requests
    assert (first.path, first.headers["Authorization"]) == ("/v2/bot/message/push", "Bearer token-1")
    assert first.json == second.json == {"to": "U1", "messages": [{"type": "text", "text": 'Hi "Mali"'}]}
    assert first.headers["X-Line-Retry-Key"] == second.headers["X-Line-Retry-Key"] is not None
    (run,) = fluxo.runs()
    assert (run["status"], run["steps"][0]["output"]["request_id"]) == ("succeeded", "r1")


def test_a_used_up_monthly_quota_is_not_retried(fluxo, line_shop, receiver):
    line_shop.apply(
        hello=tracked("follow", steps=[step("line_push", messages=[{"type": "text", "text": "Hi"}])])
    )
    receiver.default = (429, {"message": "You have reached your monthly limit."})
    line_shop.track("U1", "follow")
    fluxo.work()
    assert "monthly limit" in fluxo.runs(status="failed")[0]["error"]["message"]


def test_a_campaign_link_records_the_click_and_leads_only_to_the_campaign(fluxo):
    invite = tracked("follow", steps=[step("log", message='{= campaign_link("spring")}')])
    shop = Shop(fluxo, invite=invite, clicked=rule("campaign_click"))
    shop.track("c1", "follow")
    fluxo.work()
    link = urlsplit(fluxo.runs()[0]["steps"][0]["output"]["message"]).path
    assert Client().head(link).status_code == 302
    assert Client().get(link[:-1]).status_code == 404
    assert shop.decided(trigger="clicked") == []
    target = "https://shop.example.com/spring?from=mail"
    assert Client().get(link, {"url": "https://elsewhere.example"})["Location"] == target
    assert shop.decided(trigger="clicked") == [("c1", "started")]
    assert fluxo.events(trigger="clicked")[0]["item"] == {"campaign": "spring", "url": target}
    shop.ok("DELETE", "contacts/c1")
    assert Client().get(link)["Location"] == target
    assert shop.contacts() == {}
