import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import get_resolver

from fluxo.core.models import Change, Member
from runs.files.models import StoredFile
from tests.console.walk import one_of_each, shape, specimens, thinly, walk
from tests.support.documents import webhook, workflow
from tests.support.everything import MARKUP
from tests.support.product import Product


def body_of(response):
    return b"".join(response.streaming_content if response.streaming else [response.content]).decode()


def api_routes(patterns=None):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if hasattr(each, "url_patterns"):
            yield from api_routes(each.url_patterns)
        elif (route := str(each.pattern)).startswith("api/v1/organizations/"):
            yield route.removeprefix("api/v1/organizations/<str:org>/")


def test_every_page_opens_and_keeps_markup_as_text(everything):
    pages, _ = walk(everything.member("boss", "manage"))
    assert len(pages) > 100
    for url, response in pages.items():
        assert response.status_code == 200, url
        if response["Content-Type"].startswith("text/html"):
            text = body_of(response)
            assert not re.search(
                r"<img src=x|<script>alert|<i>|<b>zebra|hidden-(one|two|three|address)", text
            ), url
            assert "the-webhook-key" not in text, url
    assert sum("&lt;img src=x" in page.content.decode() for page in pages.values() if not page.streaming) > 20


@pytest.mark.once
def test_a_member_of_two_organizations_can_switch_on_every_sort_of_page(fluxo):
    fluxo.simple()
    other = Product(fluxo.folder, "aardvark")
    other.simple()
    browser = fluxo.member("boss", "manage")
    Member.objects.create(organization=other.organization, user=Member.objects.get().user, role="view")
    for url in ("/admin/", "/admin/triggers/trigger/", "/admin/triggers/trigger/add/"):
        assert '<option value="acme" selected>' in body_of(browser.get(url)), url
    browser.post("/admin/switch/", {"organization": "aardvark"})
    assert '<option value="aardvark" selected>' in body_of(browser.get("/admin/triggers/trigger/"))


@pytest.mark.once
def test_the_api_shows_another_organization_nothing(everything):
    other = Product(everything.folder, "other")
    other.simple()
    keys = {
        "trigger-runs": everything.trigger_runs()[0]["key"],
        "events": everything.events()[0]["key"],
        "runs": everything.runs()[0]["key"],
        "channels": everything.get("channels/zebra-shop/imports")["results"][0]["key"],
    }
    names = {"slug": "zebra-orders", "channel": "zebra-shop", "id": "zebra-1", "audience": "zebra-gold"}
    names |= {"name": "zebra-seen", "item_key": "zebra", "file": str(StoredFile.objects.first().pk)}
    routes = list(api_routes())
    assert len(routes) > 40
    for route in routes:
        values = names | {"key": keys.get(route.partition("/")[0], keys["runs"]), "campaign": "zebra-spring"}
        filled = re.sub(r"<(?:\w+:)?(\w+)>", lambda found, values=values: values[found[1]], route)
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            assert everything.api(method, filled, token=other.token).status_code == 404, (method, route)
            own = other.api(method, filled)
            if "<" in route:
                # A PUT defines something in the caller's own organization, and is refused for its empty body.
                assert own.status_code in (404, 405, *[400] * (method == "PUT")), (method, route)
            else:
                assert "zebra" not in body_of(own).lower(), (method, route)


@pytest.mark.once
def test_another_organization_is_shown_nothing_and_a_role_gets_only_its_own_buttons(everything):
    pages, posts = walk(everything.member("boss", "manage"), thinly())
    assert_that_roles_get_their_own_buttons(everything, pages)
    assert_that_a_stranger_gets_nothing(everything, pages, posts)


def assert_that_a_stranger_gets_nothing(everything, pages, posts):
    other = Product(everything.folder, "other")
    other.simple()
    stranger, changes = other.member("stranger", "manage"), Change.objects.count()
    theirs, _ = walk(stranger, thinly(), start=["/admin/", *specimens(pages)])
    for url, response in theirs.items():
        said = body_of(response).lower()
        # A page may repeat what the URL asked for.
        assert "zebra" not in said or "zebra" in url.lower(), url
    for url in one_of_each(posts - {url for url in theirs if theirs[url].status_code == 200}):
        assert stranger.post(url).status_code in (403, 404), url
    assert Change.objects.count() == changes


def assert_that_roles_get_their_own_buttons(everything, all_pages):
    sample = specimens(all_pages)
    all_posts = set().union(*(all_pages[url].posts for url in sample))
    for role, allowed in {"view": set(), "operate": {"start", "retry", "replay", "cancel", "abort"}}.items():
        client = everything.member(role, role)
        pages, posts = walk(client, sample.__contains__, start=sample)
        opened = {url for url, response in pages.items() if response.status_code == 200}
        linked = {shape(link) for url in opened for link in pages[url].links}
        assert [url for url in pages.keys() - opened if shape(url) in linked] == [], role
        assert {url.split("/")[-2] for url in posts if "/do/" in url} == allowed
        definitions = [
            url for url in opened if re.search(r"/(trigger|workflow|credential)/\d+/change/$", url)
        ]
        usable = set(map(shape, posts | opened))
        for url in one_of_each([*(url for url in all_posts if shape(url) not in usable), *definitions]):
            assert client.post(url).status_code == 403, (role, url)


@pytest.mark.once
def test_a_plain_member_never_sees_the_console(everything):
    response = everything.member("clerk").get("/admin/triggers/trigger/", follow=True)
    assert "zebra-orders" not in response.content.decode()
    assert not response.request["PATH_INFO"].startswith("/admin/triggers")


@pytest.mark.once
def test_a_link_into_another_of_ones_organizations_switches_to_it(everything):
    other = Product(everything.folder, "other")
    other.simple()
    client = other.member("both", "view")
    other.organization.members.get().user.memberships.create(
        organization=everything.organization, role="view"
    )
    other.call({})
    for owner in (other, everything):
        assert client.get(f"/admin/runs/run/{owner.runs()[0]['key']}/", follow=True).status_code == 200
        assert ("zebra-orders" in body_of(client.get("/admin/triggers/event/"))) == (owner is everything)


# Counts of the last minutes, of a limited number, or by the index of failed runs.
BOUNDED = r""""key" >= |LIMIT \d+\) subquery|"status" = 'failed'(\)| AND)"""
LISTS = [
    "triggers/trigger",
    "triggers/triggerrun",
    "triggers/event",
    "triggers/hold",
    "runs/run",
    "core/change",
]


def test_lists_take_a_fixed_number_of_queries_and_count_no_history(fluxo):
    def grow(count):
        names = [f"t{n}" for n in range(count)]
        delays = [{"delay": "1h"} if n % 2 else {} for n in range(count)]
        fluxo.apply(
            workflows={name: workflow() for name in names},
            triggers={name: webhook(name, **delay) for name, delay in zip(names, delays, strict=True)},
        )
        for name in names:
            fluxo.call({}, name)

    def queries():
        counts = {}
        for page in ["", *(f"{each}/" for each in LISTS)]:
            client.get(f"/admin/{page}")  # fills the cache of definitions
            with CaptureQueriesContext(connection) as captured:
                assert client.get(f"/admin/{page}").status_code == 200
            statements = [query["sql"] for query in captured if "core_counter" not in query["sql"]]
            assert not [
                sql
                for sql in statements
                if re.search(r'COUNT\(.* FROM "(triggers_(event|triggerrun|hold)|runs_run)"', sql)
                and not re.search(BOUNDED, sql)
            ]
            counts[page] = len(statements)
        return counts

    grow(2)
    client = fluxo.member("boss", "manage")
    few = queries()
    grow(14)
    assert queries() == few


@pytest.mark.once
def test_operations_work_from_the_console(everything):
    client = everything.member("boss", "manage")
    assert "1 would be retried" in client.get("/admin/retry/?trigger=zebra-orders").content.decode()
    assert "1 retried" in client.post("/admin/retry/?trigger=zebra-orders", follow=True).content.decode()
    assert "Give at least one filter" in client.post("/admin/replay/?verdict=").content.decode()
    assert (
        "1 would be replayed"
        in client.get("/admin/replay/?verdict=filtered&trigger=zebra-orders").content.decode()
    )
    client.post("/admin/replay/?verdict=filtered&trigger=zebra-orders")
    replayed = everything.trigger_runs()[-1]
    assert (replayed["cause"], replayed["asked_by"]) == ("replay", "boss")

    [held] = everything.events(verdict="held")
    client.post("/admin/triggers/hold/", {"action": "start", "_selected_action": held["key"]})
    assert everything.get(f"events/{held['key']}")["verdict"] == "started"

    response = client.get("/admin/explain/", {"text": f"zebra 2 {MARKUP}", "trigger": "zebra-orders"})
    assert "Not started: {Item.skip} was true" in response.content.decode()
    test_page = re.search(
        r"/admin/test/\d+/",
        client.get(
            f"/admin/triggers/trigger/{response.context['explanation'].event.trigger_id}/change/"
        ).content.decode(),
    )[0]
    assert (
        "Would start zebra-book" in client.post(test_page, {"item": '{"Reference": "new"}'}).content.decode()
    )
    assert "This is not JSON" in client.post(test_page, {"item": "{"}).content.decode()


@pytest.mark.once
def test_members_and_tokens_are_managed_in_the_console(fluxo):
    fluxo.apply(groups={"Staff": {}})
    client = fluxo.member("boss", "manage")
    group = client.get("/admin/core/member/add/").context["adminform"].form.fields["groups"].queryset.get()
    added = {"username": "clerk", "password": "a long new password", "role": "view", "groups": group.pk}
    assert "too short" in client.post("/admin/core/member/add/", added | {"password": "x"}).content.decode()
    assert client.post("/admin/core/member/add/", added).status_code == 302
    member = fluxo.organization.members.get(user__username="clerk")
    assert member.user.check_password(added["password"]) and list(member.groups.all()) == [group]
    assert client.post(f"/admin/core/member/{member.pk}/delete/", {"post": "yes"}).status_code == 302
    assert not fluxo.organization.members.filter(user__username="clerk").exists()

    page = client.post("/admin/core/apitoken/add/", {"name": "erp", "role": "view"})
    token, row = re.search(r"fluxo_[\w-]{40,}", page.content.decode())[0], page.context["original"]
    assert fluxo.api("GET", "runs", token=token).status_code == 200
    assert token not in client.get(f"/admin/core/apitoken/{row.pk}/change/").content.decode()
    client.post(f"/admin/core/apitoken/{row.pk}/do/revoke/")
    assert fluxo.api("GET", "runs", token=token).status_code == 401


@pytest.mark.once
def test_a_definition_in_use_is_not_removed_and_nobodys_edit_is_overwritten(fluxo):
    fluxo.simple()
    client = fluxo.member("boss", "manage")
    flow, hook = (
        client.get(f"/admin/{each}/").context["cl"].result_list[0].pk
        for each in ("runs/workflow", "triggers/trigger")
    )
    assert "is still in use" in client.post(f"/admin/runs/workflow/{flow}/delete/").content.decode()

    loaded = json.loads(client.get(f"/admin/triggers/trigger/{hook}/change/").context["editor"])
    fluxo.post("triggers/hook/disable")
    edit = {"base": loaded["base"], "definition": loaded["definition"] | {"name": "Mine"}}
    response = client.post(f"/admin/triggers/trigger/{hook}/change/", edit, "application/json").json()
    assert "Someone changed this" in response["problems"][0]["message"]

    client.post(f"/admin/triggers/trigger/{hook}/delete/")
    assert fluxo.call({}).status_code == 404
    assert Change.objects.latest("id").actor == "boss"
