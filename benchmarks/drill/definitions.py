"""What Fluxo is asked to do, and so what each event must lead to. Every event and every call has a name."""

from tests.support.documents import webhook, workflow
from tests.support.steps import act, block

LINES = range(3)
ROW_LATE_SECONDS = 5


def runs_of(event):
    return [event, *(f"{event} child {n}" for n in LINES if event.startswith("order"))]


def calls_of(event):
    if event.startswith("order"):
        return [*(f"{event} {part} {n}" for n in LINES for part in ("line", "child")), f"{event} close"]
    return [f"{event} ask", f"{event} thanks"] if event.startswith("invoice") else [event]


def workflows(url):
    def call(step, name, after=None, credential=None, **keys):
        """`after` passes on what an earlier step gave, which shows if that step is ever done again."""
        settings = {"url": url, "json": {"name": name, "after": after}}
        settings |= {"credential": credential} if credential else {}
        return act("http", step, settings, retries={"for": "1h"}, **keys)

    for_child = {"Data": "{Data} child {Each}", "After": "{Steps.line.json.receipt}"}
    order = workflow(
        act("put_item", "book", {"collection": "orders", "key": "{Data}", "value": "{Data}"}),
        block(
            "lines",
            call("line", "{Data} line {Each}", "{Steps.book.created}"),
            act("workflow", "child", {"workflow": "deliver", "parameters": for_child}),
            for_each=f"{{= {list(LINES)}}}",
            parallel=2,
        ),
        call("close", "{Data} close", "{= map({Steps.lines.results}, {Each.line.json.receipt})}"),
    )
    invoice = workflow(
        call("ask", "{Data} ask"),
        act("wait_for", "paid", {"trigger": "payment", "subject": "{Data}"}),
        call("thanks", "{Data} thanks", "{Steps.paid.item.name}"),
    )
    parameters = {name: {"type": "Any", "optional": True} for name in ("Data", "After")}
    return {
        "deliver": workflow(call("send", "{Data}", "{After}"), parameters=parameters, several_triggers=True),
        "order": order,
        "invoice": invoice,
        "batch": workflow(call("each", "{Each.name}", for_each="{Data}", parallel=2)),
        "authorized": workflow(call("authorized", "{Data}", credential="erp")),
    }


def triggers(feed_url, api_url):
    def trigger(kind, name, settings, to="deliver", **more):
        routes = [{"workflow": to, "parameters": {"Data": name}}]
        return {"kind": kind, "environment": "Production", "with": settings, "routes": routes, **more}

    def hook(to):
        return trigger("webhook", "{Item.name}", {}, to, credential="key")

    def polled(kind, name, settings, **more):
        return trigger(kind, name, settings | {"start": "all"}, schedule={"every": "1s"}, **more)

    pages = {"url": api_url, "query": {"since": "{Cursor}"}, "cursor": "{Item.id}"}
    rows = {"query": "SELECT id, at FROM sales", "cursor": "at", "overlap": f"{4 * ROW_LATE_SECONDS}s"}
    return {
        "call": hook("deliver"),
        "order": hook("order"),
        "invoice": hook("invoice"),
        "authorized": hook("authorized"),
        "payment": webhook(subject="{Item.name}", routes=[]),
        "batched": webhook("batch", batch={"size": 4, "within": "2s"}),
        "timer": trigger("timer", "timer {Event.time}", {"catch_up": "all"}, schedule={"every": "1s"}),
        "feed": polled("feed", "{Item.title}", {"url": feed_url}),
        "mail": polled("imap", "{Item.subject}", {}, credential="mail"),
        "api": polled("poll", "{Item.name}", pages),
        "table": polled("sql", "{Item.id}", rows, credential="shop"),
        "tracked": trigger(
            "friend_track_event", "{Item.properties.name}", {"channel": "shop", "event": "buy"}
        ),
        "changed": trigger("attribute_change", "{Contact.mark}", {"channel": "shop", "keys": ["mark"]}),
    }
