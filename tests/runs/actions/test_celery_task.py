import pytest
from django.core.management import CommandError
from kombu import Connection

from tests.support import rabbitmq
from tests.support.actions import run_step


@pytest.fixture(autouse=True)
def another_apps_settings(monkeypatch):
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://elsewhere")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "nonsense://")


@pytest.mark.scaled
def test_celery_task_hands_the_parameters_to_the_operators_broker(fluxo, settings):
    handover = {"task": "shop.book", "queue": "looks"}
    assert "FLUXO_TASK_BROKER_URL" in run_step(fluxo, "celery_task", handover)["error"]

    settings.FLUXO_TASK_BROKER_URL = settings.REDIS_URL
    step = run_step(fluxo, "celery_task", handover, {"price": 1.5})
    with Connection(settings.REDIS_URL) as broker:
        message = broker.SimpleQueue("looks").get(timeout=30)
    assert (message.headers["task"], message.headers["id"]) == ("shop.book", step["output"]["task_id"])
    assert message.payload[1] == {"Data": {"price": 1.5}}
    with pytest.raises(CommandError, match="your own app"):
        run_step(fluxo, "celery_task", {"task": "fluxo.prune"})


@pytest.mark.once
@pytest.mark.skipif(not rabbitmq.PROGRAM.exists(), reason="Needs `apt-get install rabbitmq-server`.")
def test_rabbitmq_queues_of_any_type_get_the_task_and_a_missing_queue_loses_none(fluxo, settings, clock):
    with rabbitmq.rabbitmq() as server, Connection(server.url) as broker:
        settings.FLUXO_TASK_BROKER_URL, channel = server.url, broker.default_channel
        for name, arguments in {
            "quorum": {"x-queue-type": "quorum"},
            "ranked": {"x-max-priority": 9},
        }.items():
            step = run_step(fluxo, "celery_task", {"task": "shop.book", "queue": name})
            assert step["status"] == "retrying" and f'no queue "{name}"' in step["error"]

            channel.queue_declare(name, durable=True, auto_delete=False, arguments=arguments)
            clock.skip(minutes=1)
            fluxo.work()
            message = channel.basic_get(name)
            assert message.headers["id"] == fluxo.runs()[-1]["steps"][0]["output"]["task_id"]
            assert message.properties["delivery_mode"] == 2
