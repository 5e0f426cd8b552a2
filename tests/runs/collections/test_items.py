import gzip
from decimal import Decimal

import pytest
from django.core.management import CommandError

from fluxo import jsontext
from fluxo.work import periodic
from runs.collections.models import Item
from tests.support.documents import webhook, workflow
from tests.support.product import Product, at_once

ITEMS = "collections/seen/items"


def step(name, action, **settings):
    return {"name": name, "action": action, "with": {"collection": "seen", **settings}}


def define(fluxo, *steps, **sections):
    flow = {"workflows": {"flow": workflow(*steps)}, "triggers": {"hook": webhook()}}
    fluxo.apply(**{"collections": {"seen": {}}} | flow | sections)


def run(fluxo, data=None):
    """The outputs of a new run, by step, and its error."""
    fluxo.call(data or {})
    fluxo.work()
    found = jsontext.loads(fluxo.api("GET", f"runs/{fluxo.runs()[-1]['key']}").content)
    return {each["name"]: each["output"] for each in found["steps"]}, str(found["error"])


def put(fluxo, key, value, environment="Production", **more):
    return fluxo.api("PUT", f"{ITEMS}/{key}", {"value": value, **more}, environment=environment)


def keys(fluxo, **query):
    return [each["key"] for each in fluxo.get(ITEMS, **{"environment": "Production"} | query)["results"]]


def test_steps_keep_a_value_with_its_type_from_one_run_to_the_next(fluxo):
    define(
        fluxo,
        step("get", "get_item", key="k-{Data.id}"),
        step("put", "put_item", key="k-{Data.id}", value="{Data.value}", only_new="{Data.only_new}"),
        step("list", "list_items", prefix="k-", limit=1),
        step("delete", "delete_item", key="k-{Data.id}") | {"when": "{Data.delete}"},
    )
    value = {"n": Decimal("0.10"), "big": 10**30, "text": "7\0", "list": [True]}
    first, _ = run(fluxo, {"id": 1, "value": value})
    assert (first["get"], first["put"]) == (
        {"found": False, "value": None},
        {"created": True, "previous": None},
    )
    second, _ = run(fluxo, {"id": 1, "value": "other", "only_new": True})
    assert second["put"] == {"created": False, "previous": value}
    assert second["list"] == {"items": [{"key": "k-1", "value": value}], "more": False}
    assert run(fluxo, {"id": 2, "value": None})[0]["list"]["more"] is True
    last, _ = run(fluxo, {"id": 2, "value": 5, "delete": True})
    assert (last["get"], last["delete"]) == ({"found": True, "value": None}, {"found": True, "value": 5})
    assert keys(fluxo) == ["k-1"]

    assert "k-{Data.id} came out empty" in run(fluxo, {"value": 1})[1]
    assert "limit of 1 MB" in run(fluxo, {"id": 1, "value": "x" * 1024**2})[1]
    assert "limit of 500 characters" in run(fluxo, {"id": "x" * 500})[1]
    assert "`only_new` came out as" in run(fluxo, {"id": 1, "only_new": "maybe"})[1]


def test_of_simultaneous_runs_one_creates_the_item_and_no_write_is_lost(fluxo):
    define(fluxo, step("put", "put_item", key="{Data.key}", value="{Data.n}"))
    for n in range(24):
        fluxo.call({"key": "ab"[n % 5 % 2], "n": n})
    at_once(4, lambda _: Product(fluxo.folder).work())
    fluxo.work()
    outputs = [each["steps"][0]["output"] for each in fluxo.runs()]
    assert sum(each["created"] for each in outputs) == 2
    final = [each["value"] for each in fluxo.get(ITEMS)["results"]]
    assert sorted(final + [each["previous"] for each in outputs if not each["created"]]) == list(range(24))

    responses = at_once(6, lambda n: put(fluxo, "once", n, only_new=True).json())
    assert sum(each["created"] for each in responses) == 1
    assert len({each["value"] for each in responses}) == 1


def test_the_api_lists_by_key_in_pages_and_per_environment(fluxo):
    define(fluxo, environments={"Test": {}})
    names = ["B", "_", "a", "a/b", "a_", "ab", "z", "é"]
    for name in reversed(names):
        assert put(fluxo, name, name).json()["created"]
    put(fluxo, "a", None, "Test")
    page = fluxo.get(ITEMS, environment="Production", limit=5)
    after = page["next"].partition("after=")[2].partition("&")[0]
    assert [each["key"] for each in page["results"]] + keys(fluxo, after=after) == names
    assert (keys(fluxo, prefix="a_"), keys(fluxo, prefix="b"), keys(fluxo, environment="Test")) == (
        ["a_"],
        [],
        ["a"],
    )
    assert fluxo.get(f"{ITEMS}/a", environment="Test")["value"] is None
    assert [fluxo.api("DELETE", f"{ITEMS}/a/b", environment="Production").status_code for _ in "12"] == [
        204,
        404,
    ]

    viewer = fluxo.command("token", fluxo.org, "--role", "view").strip()
    assert fluxo.api("PUT", f"{ITEMS}/a", {"value": 1}, token=viewer, environment="Test").status_code == 403
    for refused in (
        fluxo.api("GET", ITEMS),
        fluxo.api("PUT", f"{ITEMS}/a", {}, environment="Test"),
        put(fluxo, "a", 1, "Prod"),
        put(fluxo, "a", "x" * 1024**2),
        put(fluxo, "a", 1, expires_after="soon"),
    ):
        assert refused.status_code == 400
    assert fluxo.api("GET", "collections/sen/items").status_code == 404


@pytest.mark.once
def test_an_expired_item_is_absent_at_once_and_pruned_later(fluxo, clock):
    define(
        fluxo,
        step("put", "put_item", key="own", only_new=True, expires_after="1h"),
        collections={"seen": {"expires_after": "2h"}},
    )
    put(fluxo, "default", 1)
    put(fluxo, "long", 1, expires_after="3650d")
    assert [run(fluxo)[0]["put"]["created"] for _ in "12"] == [True, False]
    clock.skip(hours=1)
    assert keys(fluxo) == ["default", "long"]
    assert run(fluxo)[0]["put"] == {"created": True, "previous": None}
    clock.skip(hours=1)
    assert fluxo.api("GET", f"{ITEMS}/default").status_code == 404
    periodic.prune.run()
    assert Item.objects.count() == 1

    fluxo.apply("--prune")
    periodic.prune.run()
    define(fluxo)
    assert keys(fluxo) == ["long"]
    fluxo.apply("--prune")
    clock.skip(days=400)
    periodic.prune.run()
    assert not Item.objects.exists()


@pytest.mark.once
def test_saving_checks_the_collection_and_the_settings(fluxo):
    with pytest.raises(CommandError, match=r'no collection "sene"\. The nearest is "seen"'):
        define(fluxo, step("get", "get_item", key="a", collection="sene"))
    with pytest.raises(CommandError, match=r"with\.expires_after: Write a duration"):
        define(fluxo, step("put", "put_item", key="a", expires_after="soon"))
    with pytest.raises(CommandError, match=r'with\.limit: .*"Dat"'):
        define(fluxo, step("list", "list_items", limit="{Dat.n}"))


def test_a_secret_in_a_key_or_value_is_encrypted_and_only_steps_read_it(fluxo, receiver, settings, tmp_path):
    secret = "hush-hush-1234"
    variables = {"Production": {"variables": {"token": {"credential": "token"}}}}
    send = {"name": "send", "action": "http", "with": {"url": receiver.url, "json": "{Steps.list.items}"}}
    define(
        fluxo,
        step("put", "put_item", key="of-{Env.token}", value={"auth": "Bearer {Env.token}", "n": 1}),
        environments=variables,
        credentials={"token": {"type": "secret", "value": secret}},
    )
    run(fluxo)
    # The variable is gone, so only the item itself knows what is secret in it.
    define(
        fluxo, step("list", "list_items", prefix="of-"), send, environments={"Production": {"variables": {}}}
    )
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new key", [settings.SECRET_KEY]
    fluxo.command("rotate_key")
    settings.SECRET_KEY_FALLBACKS = []
    outputs, _ = run(fluxo)
    assert receiver.requests[-1].json == [
        {"key": f"of-{secret}", "value": {"auth": f"Bearer {secret}", "n": 1}}
    ]
    shown = {"key": "of-********", "value": {"auth": "Bearer ********", "n": 1}}
    assert outputs["list"]["items"] == [shown]
    assert fluxo.get(ITEMS)["results"][0].items() >= shown.items()
    fluxo.command("backup", path := tmp_path / "backup")
    assert secret.encode() not in gzip.decompress(path.read_bytes()) + bytes(Item.objects.get().sort_key)


@pytest.mark.once
def test_a_file_in_an_item_outlives_its_run(fluxo, clock):
    make = {"name": "make", "action": "set", "with": {"file": '{= file("a.txt", "kept")}'}}
    define(fluxo, make, step("put", "put_item", key="a", value="{Steps.make.file}"))
    run(fluxo)
    clock.skip(days=400)
    periodic.prune.run()
    read = {"name": "read", "action": "log", "with": {"message": "{= text({Steps.get.value})}"}}
    define(fluxo, step("get", "get_item", key="a"), read)
    assert fluxo.runs() == [] and run(fluxo)[0]["read"] == {"message": "kept"}


@pytest.mark.once
def test_a_sensitive_value_stays_hidden_in_a_collection_and_in_the_run_that_reads_it(
    fluxo, receiver, tmp_path
):
    receiver.default = lambda request, _: (
        200,
        {"token": "from-the-login"} if request.method == "GET" else {},
    )
    login = {"name": "login", "action": "http", "sensitive": True, "with": {"url": receiver.url}}
    value = {
        "token": "{Steps.login.json.token}",
        "part": "{= slice({Steps.login.json.token}, 5)}",
        "user": "ann",
    }
    define(fluxo, login, step("put", "put_item", key="session", value=value))
    run(fluxo)
    send = {"name": "send", "action": "http", "with": {"url": receiver.url, "json": "{Steps.get.value}"}}
    note = {"name": "note", "action": "log", "with": {"message": "{= upper({Steps.get.value.token})}"}}
    define(fluxo, step("get", "get_item", key="session"), send, note)
    assert run(fluxo)[0]["note"] == {"message": "********"}
    assert receiver.requests[-1].json == {"token": "from-the-login", "part": "the-login", "user": "ann"}
    assert fluxo.get(f"{ITEMS}/session")["value"] == {"token": "********", "part": "********", "user": "ann"}
    fluxo.command("backup", path := tmp_path / "backup")
    assert b"the-login" not in gzip.decompress(path.read_bytes()).lower()


@pytest.mark.scaled
def test_workers_that_put_the_same_keys_in_another_order_do_not_deadlock(fluxo, caplog):
    put = step("put", "put_item", key="{Each}", value=1) | {"for_each": "{Data}"}
    triggers = {f"hook{n}": webhook() for n in range(4)}
    define(fluxo, workflows={"flow": workflow(put, several_triggers=True)}, triggers=triggers)
    for n in range(24):
        fluxo.call([(n + key * (-1) ** n) % 6 for key in range(6)], f"hook{n % 4}")
    at_once(4, lambda _: Product(fluxo.folder).work())
    fluxo.work()
    runs = fluxo.runs()
    assert {each["status"] for each in runs} == {"succeeded"} and "deadlock" not in caplog.text
    assert sum(put["created"] for each in runs for put in each["steps"][0]["output"]["results"]) == 6
