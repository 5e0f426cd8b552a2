"""Real workers are killed amid a loop, its children and their waits."""

from collections import defaultdict

from tests.support.documents import webhook, workflow
from tests.support.servers import wait_until
from tests.support.steps import act, block, send

ELEMENTS, PARALLEL = 24, 3


def test_a_killed_loop_goes_on_where_it_was_with_the_same_children_and_keys(stack, receiver):
    paid = act("wait_for", "paid", {"trigger": "payments", "subject": "{Data}"})
    child = workflow(send(receiver, "ask"), paid, output="{Steps.paid.item.amount}")
    start = act("workflow", "bill", {"workflow": "child", "parameters": {"Data": "{Each}"}})
    each = block("each", send(receiver, "book", "{Each}"), start, for_each="{Data}", parallel=PARALLEL)
    flow = workflow(each, output="{= map({Steps.each.results}, {Each.bill.output})}")
    triggers = {"hook": webhook(), "payments": webhook(subject="{Item.order}", routes=[])}
    stack.apply(workflows={"flow": flow, "child": child}, triggers=triggers)
    hangs = {("/book", 7), ("/ask", 15)}

    def respond(request, _):
        if (request.path, request.json) in hangs:
            hangs.remove((request.path, request.json))
            return receiver.closing.wait() and None
        if request.path == "/ask" and request.json != 20:  # so this event comes before its wait
            stack.call({"order": request.json, "amount": request.json * 10}, "payments", id=str(request.json))
        return 200, {}

    receiver.default = respond
    stack.web()
    worker = stack.start("worker")
    stack.call(list(range(ELEMENTS)))
    for left in (1, 0):
        wait_until(lambda left=left: len(hangs) <= left, "a call that hangs", timeout=120)
        stack.kill(worker)
        worker = stack.start("worker")

    def only_one_waits():
        unfinished = [run["status"] for run in stack.all("runs") if not run["finished_at"]]
        return unfinished == ["waiting"] * 2 and len(stack.all("runs")) == ELEMENTS + 1

    wait_until(only_one_waits, "the last child's wait", timeout=120)
    stack.kill(worker)
    stack.call({"order": 20, "amount": 200}, "payments")
    stack.start("worker")

    parent, *children = stack.finished_runs(ELEMENTS + 1)
    assert parent["output"] == [n * 10 for n in range(ELEMENTS)]
    assert sorted(run["parameters"]["Data"] for run in children) == list(range(ELEMENTS))
    keys = defaultdict(set)
    for request in receiver.requests:
        keys[request.path, request.json].add(request.headers["Idempotency-Key"])
    assert [len(own) for own in keys.values()] == [1] * 2 * ELEMENTS
    assert len(set().union(*keys.values())) == 2 * ELEMENTS
    assert 2 <= len(receiver.requests) - 2 * ELEMENTS <= 2 * PARALLEL  # only those under way at a kill
    assert "Traceback" not in stack.logs()
