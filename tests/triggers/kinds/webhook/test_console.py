import html
import json
import os
import re
import subprocess

import jsonschema_rs
import pytest
import schemathesis
from django.urls import reverse
from ruamel.yaml import YAML

from fluxo.console.operations import page_of
from tests.support.browser import open_page, serious_axe_findings
from tests.support.documents import KEY, webhook, workflow
from tests.support.forms import forms_of
from tests.support.product import Product
from tests.support.webhooks import SECRET, TYPES, XML, send, started, typed
from triggers.models import Trigger

pytestmark = pytest.mark.once
NEW_KEY, EXAMPLE = "/admin/webhooks/hook/new-key/", "/admin/types/from-example/"
AWKWARD = {
    "type": "object",
    "required": ["Id", "Kind", "Share", "Parts"],
    "properties": {
        "Id": {"type": "string", "pattern": r"^(?:[A-Z]{2}|x)-\d+[^a-z]?$", "minLength": 9},
        "Kind": {"enum": ["it's $HOME `a` <b>"]},
        "Share": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
        "Count": {"type": ["integer", "null"], "minimum": 11, "multipleOf": 5},
        "Parts": {"type": "array", "minItems": 2, "items": {"$ref": "Shipment"}},
        "Children": {"type": "array", "items": {"$ref": "Awkward"}},
        "At": {"anyOf": [{"$ref": "DateTime"}, {"type": "null"}]},
    },
}


def panel(fluxo, role="manage"):
    browser = fluxo.member(f"user-{os.urandom(4).hex()}", role)
    return browser.get(page_of(Trigger.objects.get(slug="hook"))).context["panel"]


def shown(page, element_id):
    return html.unescape(re.search(rf'id="{element_id}">(.*?)</pre>', page, re.DOTALL)[1])


def test_the_curl_line_starts_a_run_for_every_scheme_and_format(fluxo, live_server, settings):
    settings.FLUXO_PUBLIC_URL = live_server.url
    schemes = [
        "api_key",
        "none",
        "standard",
        "github",
        "stripe",
        "shopify",
        "slack",
        "gitlab",
        "hmac",
        "meta",
        "twilio",
    ]
    cases = [
        *({"auth": auth} for auth in schemes),
        {"auth": "line", "trigger": {"items": "{Item.events}"}, "event_id": "{Item.more.id}"},
        {"auth": "twilio", "data_type": "form"},
        {"data_type": "xml", "methods": "PUT", "trigger": {"items": "{Item.All.One}"}},
        {"methods": "GET", "schema": {"required": ["n"], "properties": {"n": {"const": 7}}}},
    ]
    for count, case in enumerate(cases, 1):
        typed(fluxo, "Awkward", TYPES | {"Awkward": AWKWARD}, SECRET, **case)
        page = panel(fluxo)
        done = subprocess.run(
            ["sh", "-c", shown(page, "webhook-curl")],
            env={"PATH": os.environ["PATH"], "KEY": SECRET},
            capture_output=True,
            text=True,
        )
        assert len(fluxo.runs()) == count, (case, done)
        assert SECRET not in page and "change the sample" not in page
        assert ("has no authentication" in page) == (case.get("auth") == "none")
    assert {data["Kind"] for data in started(fluxo)} == {"it's $HOME `a` <b>"}


def test_the_page_says_so_when_its_sample_does_not_fit(fluxo):
    typed(fluxo, "Odd", {"Odd": {"type": "string", "not": {"const": "text"}}})
    page = panel(fluxo, "view")
    assert "change the sample" in page and "New key" not in page


def test_a_new_key_is_shown_once_and_the_old_one_works_through_the_overlap(fluxo, clock):
    places = {"Production": {"value": KEY}, "Test": {"value": "the key for tests"}}
    fluxo.apply(
        environments={"Test": {}},
        credentials={"key": {"type": "secret", "environments": places}},
        workflows={"flow": workflow()},
        triggers={"hook": webhook(), "trial": webhook(environment="Test")},
    )
    assert fluxo.member("olga", "operate").get(NEW_KEY).status_code == 403
    manager = fluxo.member("ann", "manage")
    form = forms_of(manager, NEW_KEY).with_button("Change the key").values | {"hours": 1}
    response = manager.post(NEW_KEY, form)
    key = shown(response.text, "new-key")
    assert "no-store" in response["Cache-Control"]
    assert "Someone changed this" in manager.post(NEW_KEY, form | {"hours": 0}).text
    assert "not done again" in (reloaded := manager.post(NEW_KEY, form).text)
    assert key not in reloaded + panel(fluxo) + fluxo.command("export", "acme")

    def statuses():
        calls = ((key, "hook"), (KEY, "hook"), ("the key for tests", "trial"), (key, "trial"))
        return [fluxo.call(1, slug, key=each).status_code for each, slug in calls]

    assert statuses() == [200, 200, 200, 401]
    clock.skip(hours=1)
    assert statuses() == [200, 401, 200, 401]


def test_a_secret_that_the_sender_makes_is_entered_and_not_shown(fluxo):
    typed(fluxo, auth="stripe")
    manager = fluxo.member("ann", "manage")
    form = {"hours": 0}
    assert "required" in manager.post(NEW_KEY, form).context["form"].errors["secret"][0]
    page = manager.post(NEW_KEY, form | {"secret": SECRET}).text
    assert "no longer works" in page and SECRET not in page


def prefill(browser, **form):
    assert browser.post(reverse("type-from-example"), form)["Location"] == "/admin/core/datatype/add/"
    return browser.session["editor_prefill"]


def test_a_type_from_an_example_takes_that_example(fluxo):
    typed(fluxo)
    manager = fluxo.member("ann", "manage")
    lines = "<Line><N>1</N><T>a</T><T>2</T></Line><Line><N>2.5</N><T>3</T></Line>"
    example = f'\n<Order id="7"><Zip>007</Zip>{lines}</Order>'
    made = prefill(manager, example=example)
    typed(fluxo, made["slug"], {"Order": made["definition"]}, data_type="xml")
    assert fluxo.call(example.encode(), content_type=XML).status_code == 200
    assert started(fluxo) == [
        {"@id": 7, "Zip": "007", "Line": [{"N": 1, "T": ["a", "2"]}, {"N": 2.5, "T": ["3"]}]}
    ]
    assert prefill(manager, name="Note", example='{"price": 1.5, "note": null}') == {
        "slug": "Note",
        "definition": {
            "type": "object",
            "properties": {"price": {"type": "number"}, "note": {}},
            "required": ["note", "price"],
        },
    }
    assert "This is not JSON" in manager.post(EXAMPLE, {"example": "{"}).text


def test_a_type_comes_from_a_call_of_ones_own_organization_that_proved_its_sender(fluxo, tmp_path):
    other = Product(tmp_path, "other")
    other.simple()
    foreign = other.call({"foreign": 1}).json()["key"]
    typed(fluxo, trigger={"items": "{Item}"})
    manager = fluxo.member("ann", "manage")
    assert "No call has come yet" in manager.get(EXAMPLE).text
    send(b'{"stranger": 1}')
    own = fluxo.call([{"a": "<b>"}, {"a": "x", "b": True}]).json()["key"]

    page = manager.get(EXAMPLE).text
    assert own in page and "&lt;b&gt;" in page and "foreign" not in page and "stranger" not in page
    assert prefill(manager, call=own)["definition"]["required"] == ["a"]
    for key in (foreign, fluxo.trigger_runs()[0]["key"]):
        assert "no such call" in manager.post(EXAMPLE, {"call": key}).text


def test_the_openapi_document_has_each_webhook_with_the_types_that_it_uses(fluxo):
    local = {
        "properties": {"n": {"$ref": "#/$defs/n"}, "default": {"$ref": "Größe"}},
        "$defs": {"n": {"type": "integer"}},
    }
    types = TYPES | {"Unused": {}, "Größe": {"type": "integer"}}
    typed(fluxo, types=types, auth="github", schema=local, trigger={"items": "{Item.all}"})
    document = fluxo.get("webhooks/schema")
    schemathesis.openapi.from_dict(document).validate()
    assert document == fluxo.member("vic", "view").get(reverse("webhooks-openapi")).json()
    assert "Unused" not in document["components"]["schemas"]

    operation = document["paths"]["/organizations/acme/webhooks/hook"]["post"]
    body = operation["requestBody"]["content"]["application/json"]
    fits = jsonschema_rs.validator_for(body["schema"] | {"components": document["components"]}).is_valid
    misfits = [{"n": "1"}, {"default": "1"}, {"all": [{"Reference": "a", "Lines": [{"Quantity": 0}]}]}]
    assert fits(body["example"]) and not any(map(fits, misfits))
    assert operation["security"] == [{"github.X-Hub-Signature-256": []}]


def test_the_pages_have_no_serious_accessibility_findings(fluxo, live_server, request):
    typed(fluxo)
    fluxo.call({"Reference": "a"})
    cookie = {
        "name": "sessionid",
        "value": fluxo.member("ann", "manage").session.session_key,
        "url": live_server.url,
    }
    browser = request.getfixturevalue("browser")  # last, since Django refuses queries beside its event loop
    for scheme, route in (("light", NEW_KEY), ("dark", EXAMPLE)):
        page = open_page(browser, color_scheme=scheme)
        page.context.add_cookies([cookie])
        page.goto(live_server.url + route)
        page.locator(".fx-primary").click()
        assert page.locator(".fx-card").count() and not serious_axe_findings(page)


def test_a_new_webhook_for_slack_or_twilio_gets_the_reply_that_its_sender_needs(fluxo):
    fluxo.apply(workflows={"flow": workflow(several_triggers=True)})
    client = fluxo.member("boss", "manage")
    page = "/admin/triggers/trigger/add/?kind=webhook"
    base = json.loads(client.get(page).context["editor"])["base"]
    for auth in ("slack", "twilio", "github"):
        new = {"base": base, "slug": auth, "definition": webhook(**{"with": {"auth": auth}})}
        assert "problems" not in client.post(page, new, "application/json").json()
    saved = YAML(typ="safe").load(fluxo.command("export", "acme"))["triggers"]
    assert {slug: trigger["with"].get("reply") for slug, trigger in saved.items()} == {
        "slack": {},
        "twilio": {"content_type": "text/xml", "body": "<Response/>"},
        "github": None,
    }
