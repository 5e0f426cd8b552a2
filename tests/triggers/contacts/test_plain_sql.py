"""What others write to PostgreSQL themselves, and what is set aside as a dead letter."""

import base64
import json

import psycopg
import pytest
from django.db import connection, transaction

from fluxo.work import periodic
from tests.support.servers import wait_until
from tests.support.shop import CHANNEL, Shop, rule, tracked

ADD_CONTACT = """INSERT INTO contacts_contact (channel_id, external_id, attributes)
                 SELECT id, 'c1', '{"points": 1, "city": "Hue"}' FROM contacts_channel"""
ADD_EVENT = "INSERT INTO contacts_happening (contact_id, kind, item) SELECT id, %s, %s FROM contacts_contact"


def sql(statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)


@pytest.mark.scaled
def test_plain_sql_fires_rules_and_fluxos_own_writes_fire_them_once(fluxo):
    shop = Shop(
        fluxo,
        rich=rule(condition="{Contact.points} > 1"),
        joined=rule("audience_membership", {"audience": "gold"}, condition='"gold" in {Contact.audiences}'),
        left=rule("audience_membership", {"audience": "gold", "change": "removed"}),
        paid=tracked("paid"),
    )
    sql(ADD_CONTACT)
    for _ in range(2):
        sql("""UPDATE contacts_contact SET attributes = attributes - 'city' || '{"points": 2.50}'""")
    shop.set("c1", points=3)
    sql("INSERT INTO contacts_membership (contact_id, audience) SELECT id, 'gold' FROM contacts_contact")
    sql("DELETE FROM contacts_membership")
    shop.ok("PUT", "audiences/gold/members/c1")
    sql(ADD_EVENT, "friend_track_event", '{"event": "paid"}')
    sql("DELETE FROM contacts_contact")
    fluxo.work()
    assert {slug: fluxo.verdicts(trigger=slug) for slug in ("rich", "joined", "left", "paid")} == {
        "rich": ["filtered", "started", "started"],
        "joined": ["started", "started"],
        "left": ["started"],
        "paid": ["started"],
    }
    assert fluxo.events(trigger="rich")[1]["item"] == {
        "changes": {"city": {"old": "Hue", "new": None}, "points": {"old": 1, "new": 2.5}}
    }


@pytest.mark.scaled
def test_sql_can_say_that_it_is_a_batch(fluxo):
    Shop(fluxo, changed=rule())
    with transaction.atomic():
        sql("SET LOCAL fluxo.batch = 'on'")
        sql(ADD_CONTACT)
    fluxo.work("attribute_change")
    assert fluxo.verdicts() == ["started"]


@pytest.mark.scaled
def test_a_real_worker_finds_what_was_written_while_it_was_down_and_survives_bad_messages(stack):
    stack.apply(channels={"shop": CHANNEL}, triggers={"changed": rule()})
    wake = {
        "headers": {"task": "fluxo.wake", "id": "1"},
        "properties": {"delivery_tag": "1", "delivery_info": {}, "body_encoding": "base64"},
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "body": base64.b64encode(b"[[1], {}, {}]").decode(),
    }
    stranger = wake | {"headers": {"task": "shop.send", "id": "2"}}
    stack.redis.client.lpush(
        "fluxo:attribute_change", "{", b"\xff", "[]", json.dumps(wake), json.dumps(stranger)
    )
    with psycopg.connect(stack.env["DATABASE_URL"], autocommit=True) as database:

        def column(query):
            return [value for (value,) in database.execute(query)]

        database.execute(ADD_CONTACT)
        worker = stack.start("worker")
        wait_until(lambda: column("SELECT status FROM runs_run") == ["succeeded"], "the run")
        wait_until(lambda: len(column("SELECT key FROM contacts_deadletter")) == 5, "the dead letters")
        database.execute("UPDATE contacts_contact SET attributes = '{}'")
        stack.run("shell", "-c", "from fluxo.celery import app; app.send_task('fluxo.sweep')")
        wait_until(lambda: column("SELECT status FROM runs_run") == ["succeeded"] * 2, "the second run")
        wait_until(lambda: column("SELECT kind FROM triggers_alarm") == ["dead_letters"], "the alarm")
        reasons = column("SELECT reason FROM contacts_deadletter ORDER BY key")
    assert [reason.removeprefix("A queue message is malformed. ") for reason in reasons] == [
        "It is not JSON.",
        "It is not JSON.",
        "It is not a Celery message in JSON.",
        "Its arguments do not fit fluxo.wake.",
        'Fluxo has no task "shop.send".',
    ]
    assert worker.poll() is None


def test_a_malformed_pending_event_is_set_aside_and_can_be_retried_or_dropped(fluxo):
    shop = Shop(fluxo, paid=tracked("paid"))
    for contact in ("cut", "empty", "fine"):
        shop.track(contact, "paid", id=contact)
    sql("UPDATE contacts_pending SET item = '{' WHERE event_id = 'cut'")
    sql("UPDATE contacts_pending SET item = '{}' WHERE event_id = 'empty'")
    assert shop.decided() == [("fine", "started")]
    empty, cut = fluxo.get("dead-letters")["results"]
    assert cut["reason"] == "A pending event is malformed. Its item is not JSON."
    assert empty["reason"].endswith('Its item needs "event", as text.')
    periodic.sweep.run()
    assert [alarm["kind"] for alarm in fluxo.get("alarms")["results"]] == ["dead_letters"]

    retry = f"dead-letters/{cut['key']}/retry"
    assert fluxo.api("POST", retry).status_code == 400
    assert fluxo.api("POST", retry, {"item": {"event": "paid"}}).status_code == 204
    assert fluxo.api("DELETE", f"dead-letters/{empty['key']}").status_code == 204
    assert shop.decided() == [("fine", "started"), ("cut", "started")]
    assert fluxo.get("dead-letters")["results"] == []
