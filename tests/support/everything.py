"""Fills Fluxo with every sort of definition, record and state."""

from pathlib import Path
from uuid import uuid4

from fluxo.core.models import Member, Receipt
from fluxo.outbound import addresses
from fluxo.work import periodic
from forms_app.models import Draft, Widget
from tests.forms_app.support import upload, visit
from triggers.contacts.models import Pending
from triggers.models import Trigger

MARKUP = "<img src=x onerror=alert(1)>"
FILE = Path(__file__).with_name("everything.yaml")
FORM = "/organizations/acme/forms/zebra-form"


def stand_in(receiver, monkeypatch, stories=3):
    """The receiver answers for the file's fixed URL: it serves the feed and a token, and refuses all else."""
    connect = addresses.connect
    monkeypatch.setattr(
        addresses, "connect", lambda host, _, *more: connect(host, receiver.server_port, *more)
    )
    items = [{"id": f"zebra-{n}", "title": f"zebra {MARKUP}"} for n in range(stories, 0, -1)]
    feed = {"version": "https://jsonfeed.org/version/1.1", "items": items}

    def respond(request, _):
        if request.path == "/token":
            return 200, {"access_token": "hidden-five", "token_type": "Bearer"}
        return (200, feed) if request.method == "GET" else (400, {"error": MARKUP})

    receiver.default = respond


def order(fluxo, n, slug="zebra-orders", **more):
    return fluxo.call({"Reference": f"zebra {n} {MARKUP}", **more}, slug, id=f"zebra{MARKUP}{n}")


def set_points(fluxo, contact, points):
    body = {"attributes": {"points": points, "name": f"zebra {MARKUP}"}}
    assert fluxo.api("PATCH", f"channels/zebra-shop/contacts/{contact}", body).status_code < 300


def populate(fluxo):
    fluxo.apply_text(FILE.read_text().replace("Took {Order}", "Got {Order}"))
    fluxo.apply_text(FILE.read_text())
    fluxo.call(f"zebra 4 {MARKUP}", "zebra-follow")
    fluxo.call({}, "zebra-ask")
    order(fluxo, 1, exact=12345678901234567890123, odd="a\0b")
    for n, more in enumerate([{}, {"skip": True}, {"send": True}, {"wait": True}, {"strict": True}], 1):
        order(fluxo, n, **more)
    fluxo.call({"Reference": "zebra"}, "zebra-orders", key="wrong")
    fluxo.call({"all": [{"Reference": "zebra later"}]}, "zebra-later", id="zebra-later")
    for slug in ("zebra-timer", "zebra-feed"):
        fluxo.post(f"triggers/{slug}/fire")
    _customers(fluxo)
    item = f"collections/zebra-seen/items/zebra {MARKUP}"
    assert fluxo.api("PUT", item, {"value": MARKUP}, environment="Production").status_code == 200
    clerk = fluxo.member("zebra-clerk", groups=["Zebra staff"])
    assert (
        visit(clerk, FORM).send(clerk, FORM, Amount="12.50", Reason=MARKUP, Receipt=upload()).status_code
        == 302
    )
    visit(clerk, FORM).send(clerk, FORM, Amount="not a number", Receipt=upload())  # its file is kept
    Widget.objects.create(trigger=(form := Trigger.objects.get(slug="zebra-form")), position=0)
    user = Member.objects.get(user__username="zebra-clerk").user
    Draft.objects.create(user=user, trigger=form, data={"Reason": [MARKUP]})
    Receipt.objects.create(key=uuid4(), is_done=True, location="/admin/")
    fluxo.work()
    periodic.sweep.run()


def _customers(fluxo):
    set_points(fluxo, "zebra-broken", 1)
    Pending.objects.update(item="not JSON, zebra")
    set_points(fluxo, "zebra-1", 1200)
    assert fluxo.api("PUT", "channels/zebra-shop/audiences/zebra-gold/members/zebra-1").status_code < 300
    rows = f"id,points,name\nzebra-2,5,{MARKUP}\nzebra-3,{MARKUP},\n".encode()
    for preview in ("true", "false"):
        fluxo.api("POST", "channels/zebra-shop/imports", rows, content_type="text/csv", preview=preview)
