"""Names that others depend on or that stored rows hold: metrics, queues, job handlers and tables."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility import facts
from tests.support import servers
from tests.support.documents import LOG_STEPS, webhook, workflow
from tests.support.servers import wait_until

_COLUMNS = {
    False: "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'",
    True: "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'",
}
_FOR_PLAIN_SQL = {
    "contacts_channel": {"id"},
    "contacts_contact": {"id", "channel_id", "external_id", "attributes"},
    "contacts_membership": {"contact_id", "audience"},
    "contacts_happening": {"contact_id", "kind", "item", "event_id"},
}


def metrics(stack):
    response = stack.request("GET", "/metrics", headers={"Authorization": f"Bearer {stack.token}"})
    return list(text_string_to_metric_families(response.data.decode()))


def samples(stack):
    return [(family.type, sample) for family in metrics(stack) for sample in family.samples]


def feed(url, **settings):
    routes = [{"steps": LOG_STEPS}]
    return {"kind": "feed", "environment": "Production", "with": {"url": url, **settings}, "routes": routes}


@pytest.mark.once
def test_metrics_keep_their_names_and_labels_and_workers_take_the_released_queues(stack, receiver):
    receiver.default = (200, {"version": "1", "items": [{"id": "2"}, {"id": "1"}]})
    stack.apply(
        workflows={"flow": workflow()},
        triggers={
            "hook": webhook(delay="7d"),
            "silent": webhook(routes=[], expect_every="1s"),
            "news": feed(receiver.url, start="all", max_items=1),
        },
    )
    queues = facts.read("queues")
    stack.start("worker", "--beat", "--queues", ",".join(queues))
    stack.web()
    stack.call({})
    poll = stack.api("POST", "triggers/news/fire")["key"]
    wait_until(lambda: stack.api("GET", f"trigger-runs/{poll}")["status"] == "succeeded", "the poll")
    wait_until(lambda: stack.all("alarms"), "an alarm")

    def served():
        return {s.labels["queue"] for _, s in samples(stack) if s.name == "fluxo_workers" and s.value}

    wait_until(lambda: served() >= set(queues), "a worker on each released queue")
    offered = {}
    for kind, sample in samples(stack):
        words = offered.setdefault(f"{sample.name} {kind}", set())
        words |= {f"queue={value}" if label == "queue" else label for label, value in sample.labels.items()}
    assert facts.lost("metrics", offered) == []


@pytest.mark.once
def test_jobs_are_stored_under_the_released_handlers_and_queues(stack, receiver):
    rule = {"kind": "contact_schedule", "environment": "Production", "schedule": {"every": "7d"}}
    stack.apply(
        channels={"shop": {"environment": "Production"}},
        triggers={
            "hook": webhook(routes=[], items="{Item.all}"),
            "news": feed(receiver.url),
            "everyone": rule | {"with": {"channel": "shop"}, "routes": [{"steps": LOG_STEPS}]},
        },
    )
    stack.web()
    stack.call({"all": [0] * 501})  # a smaller replay needs no job
    stack.api("POST", "triggers/news/fire")
    stack.api("POST", "triggers/everyone/fire")
    stack.api("POST", "events/replay", {"trigger": "hook"})
    headers = {"Authorization": f"Bearer {stack.token}", "Content-Type": "text/csv"}
    stack.request(
        "POST", "/api/v1/organizations/acme/channels/shop/imports", body=b"id\nann\n", headers=headers
    )
    jobs = {handler: {queue} for handler, queue in stack.sql("SELECT handler, queue FROM core_job")}
    assert facts.lost("handlers", jobs) == []


def test_tables_keep_their_names_and_the_columns_for_plain_sql(stack):
    tables = {}
    for table, column in stack.sql(_COLUMNS[servers.SCALED]):
        if table.startswith(("core_", "runs_", "triggers_", "looks_", "contacts_", "forms_app_")):
            tables.setdefault(table, set()).update({column} & _FOR_PLAIN_SQL.get(table, set()))
    assert facts.lost("tables", tables) == []
