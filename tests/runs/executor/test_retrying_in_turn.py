from tests.support.documents import webhook, workflow


def test_retried_runs_keep_to_the_concurrency_in_order_and_before_newer_events(fluxo, receiver, clock):
    steps = (
        {"name": "send", "action": "http", "with": {"url": receiver.url, "json": "{Data}"}},
        {"name": "pause", "action": "wait", "with": {"for": "1m"}},
    )
    fluxo.apply(workflows={"flow": workflow(*steps)}, triggers={"hook": webhook(concurrency=1)})
    receiver.replies = [(400, {})] * 3
    for n in range(3):
        fluxo.call({"n": n})
    fluxo.work()
    for run in fluxo.runs(status="failed"):
        fluxo.post(f"runs/{run['key']}/retry")
    fluxo.call({"n": 3})

    for count in range(1, 5):
        fluxo.work()
        assert [request.json["n"] for request in receiver.requests[3:]] == list(range(count))
        clock.skip(minutes=1)
    fluxo.work()
    assert [run["status"] for run in fluxo.runs()] == ["succeeded"] * 4
