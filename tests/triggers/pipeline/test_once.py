from tests.support.documents import webhook, workflow
from tests.support.product import Product, at_once


def test_a_call_starts_one_run_and_its_repeat_says_why_it_does_not(fluxo):
    fluxo.simple({"name": "say", "action": "log", "with": {"message": "Got {Data.n}"}})
    first, second = (fluxo.call({"n": 1}, id="a").json() for _ in range(2))
    fluxo.work()

    [run] = fluxo.runs()
    assert (run["status"], run["trigger_run"]) == ("succeeded", first["key"])
    assert run["steps"][0]["output"] == {"message": "Got 1"}
    assert (first["duplicate_of"], second["duplicate_of"]) == (None, first["key"])
    assert fluxo.events()[1]["reason"].endswith(f"which started run {run['key'][-6:]}.")


def test_simultaneous_calls_with_one_id_start_one_run(fluxo):
    fluxo.simple()
    responses = at_once(12, lambda _: fluxo.call({}, id="a").json())

    [run] = fluxo.runs()
    assert [response["duplicate_of"] for response in responses].count(run["trigger_run"]) == 11


def test_equal_bodies_without_an_id_are_two_events(fluxo):
    fluxo.simple()
    fluxo.call({"n": 1})
    fluxo.call({"n": 1})
    assert fluxo.verdicts() == ["started", "started"]


def test_a_duplicate_whose_data_differs_says_so(fluxo):
    fluxo.simple()
    for data in ({"a": 1, "b": 2}, {"b": 2, "a": 1}, {"a": 3}):
        fluxo.call(data, id="a")
    assert ["differs" in event["reason"] for event in fluxo.events()] == [False, False, True]


def test_a_refused_call_does_not_use_up_its_id(fluxo):
    fluxo.apply(
        workflows={"flow": workflow(parameters={"Data": {"type": "Integer"}})}, triggers={"hook": webhook()}
    )
    assert [fluxo.call(data, id="a").status_code for data in ("7", 7)] == [400, 200]
    assert fluxo.verdicts() == ["rejected", "started"]


def test_removing_a_trigger_and_putting_it_back_forgets_neither_ids_nor_limits(fluxo):
    fluxo.simple(frequency="once")
    fluxo.call({}, id="a")
    fluxo.apply("--prune")
    assert fluxo.call({}, id="a").status_code == 404

    fluxo.simple(frequency="once")
    fluxo.call({}, id="a")
    fluxo.call({}, id="b")
    assert fluxo.verdicts() == ["started", "duplicate", "limited"]


def test_ids_count_per_organization(fluxo, tmp_path):
    for product in (fluxo, Product(tmp_path, "other")):
        product.simple()
        product.call({}, id="a")
        assert product.verdicts() == ["started"]
