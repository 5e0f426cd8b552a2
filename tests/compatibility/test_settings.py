"""Each released environment variable still has its effect."""

import re
from contextlib import closing

import pytest
from aiosmtpd.controller import Controller

from tests.support import servers
from tests.support.documents import LOG_STEPS, webhook, workflow
from tests.support.servers import wait_until

# These show only after days, in a crash or in a count of queries. Each value must reach Django's settings.
SLOW_TO_SHOW = {
    "FLUXO_HISTORY_DAYS": "4101",
    "FLUXO_EVENT_ID_DAYS": "4102",
    "FLUXO_LEASE_SECONDS": "4103",
    "FLUXO_LOG_LEVEL": "DEBUG",
}
SWITCHES = ("ENABLE_TRIGGER_EVALUATION", "ENABLE_TRIGGER_SOURCE_TYPE_CACHE")


class Inbox(Controller):
    def __init__(self):
        super().__init__(self, hostname="127.0.0.1", port=servers.free_port())
        self.envelopes, self.close = [], self.stop
        self.start()

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"


def step(action, **settings):
    return {"name": action, "action": action, "retries": 0, "with": settings}


def polling(kind, **settings):
    return {"kind": kind, "environment": "Production", "with": settings, "routes": [{"steps": LOG_STEPS}]}


def poll(stack, slug):
    key = stack.api("POST", f"triggers/{slug}/fire")["key"]

    def status():
        return {stack.api("GET", f"trigger-runs/{key}")["status"]} - {"waiting", "running"}

    return wait_until(status, f"the poll of {slug}", timeout=20).pop()


@pytest.mark.once
def test_settings_that_are_slow_to_show_are_read(stack):
    before = set(stack.run("diffsettings").stdout.splitlines())
    stack.env |= SLOW_TO_SHOW | dict.fromkeys(SWITCHES, "off")
    changed = "\n".join(set(stack.run("diffsettings").stdout.splitlines()) - before)
    assert [name for name, value in SLOW_TO_SHOW.items() if value not in changed] == []
    assert [name for name in SWITCHES if f"{name} = False" not in changed] == []


@pytest.mark.once
def test_the_home_the_database_and_the_keys_are_where_the_settings_say(stack):
    stack.apply()
    old_key = (stack.folder / "home/secret_key").read_text().strip()
    moved = (stack.folder / "home").rename(stack.folder / "moved")
    stack.env |= {"DATABASE_URL": f"sqlite:///{moved}/fluxo.sqlite3", "FLUXO_SECRET_KEY": "a new key"}
    assert stack.run("rotate-key", check=False).returncode != 0
    stack.env["FLUXO_OLD_SECRET_KEYS"] = f"another,{old_key}"
    assert re.search(r"\b1\b", stack.run("rotate-key").stdout)


@pytest.mark.once
def test_the_web_server_and_the_worker_follow_their_settings(stack, receiver):
    (watched := stack.folder / "watched").mkdir()
    receiver.default = lambda *_: receiver.closing.wait() and None
    with closing(Inbox()) as inbox:
        stack.env |= {
            "FLUXO_PUBLIC_URL": "http://fluxo.example.com",
            "FLUXO_ALLOWED_HOSTS": "one.example.com,two.example.com",
            "FLUXO_METRICS_TOKEN": "for-prometheus",
            "FLUXO_FOLDER_ROOTS": str(watched),
            "FLUXO_LOOK_SECONDS": "2",
            "EMAIL_URL": f"smtp://127.0.0.1:{inbox.port}",
            "FLUXO_EMAIL_FROM": "robot@example.com",
        }
        stack.apply(
            workflows={"flow": workflow(step("email", to="ann@example.com", subject="Hi", text="{Run.url}"))},
            triggers={
                "hook": webhook(),
                "files": polling("folder", folders=[str(watched)]),
                "silent": polling("feed", url=receiver.url),
            },
        )
        stack.up()
        stack.call({})
        assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]
    [mail] = inbox.envelopes
    assert mail.mail_from == "robot@example.com" and b"http://fluxo.example.com/" in mail.content

    hosts = ("two.example.com", "three.example.com")
    assert [stack.request("GET", "/sign-in", headers={"Host": host}).status for host in hosts] == [200, 400]
    assert stack.request("GET", "/metrics", headers={"Authorization": "Bearer for-prometheus"}).status == 200
    assert poll(stack, "files") == "succeeded"
    # Only the deadline ends a poll of the silent feed this soon.
    assert poll(stack, "silent") == "failed" and receiver.requests


@pytest.mark.once
def test_loopback_is_out_of_reach_until_it_is_allowed(stack, receiver):
    stack.apply(workflows={"flow": workflow(step("http", url=receiver.url))}, triggers={"hook": webhook()})
    stack.web()
    for count, networks in enumerate(("", "127.0.0.1/32"), 1):
        stack.env["FLUXO_ALLOW_NETWORKS"] = networks
        worker = stack.start("worker")
        stack.call({})
        runs = stack.finished_runs(count)
        stack.kill(worker)
    assert [run["status"] for run in runs] == ["failed", "succeeded"] and len(receiver.requests) == 1


@pytest.mark.scaled
def test_fluxo_uses_its_redis_and_hands_tasks_to_the_other_broker(stack):
    theirs = servers.Redis().start()
    stack.env["FLUXO_TASK_BROKER_URL"] = theirs.url
    handover = step("celery_task", task="shop.book", queue="shop")
    stack.apply(workflows={"flow": workflow(handover)}, triggers={"hook": webhook()})
    stack.up()
    stack.call({})
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]
    assert theirs.client.llen("shop") == 1
    wait_until(lambda: len(stack.redis.client.client_list()) > 1, "a connection to REDIS_URL")
    theirs.stop()
