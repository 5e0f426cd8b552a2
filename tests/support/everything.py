"""Fills Fluxo with every sort of definition, record and state."""

from pathlib import Path

from fluxo.core.work import chores

MARKUP = "<img src=x onerror=alert(1)>"
FILE = Path(__file__).with_name("everything.yaml")


def populate(fluxo, receiver):
    receiver.default = (400, {"error": f"zebra {MARKUP}"})
    text = FILE.read_text().replace("http://127.0.0.1:9", receiver.url)
    fluxo.apply_text(text)
    fluxo.apply_text(text.replace("Got {Order}", "Took {Order}"))
    for n, more in enumerate([{}, {}, {"skip": True}, {"send": True}, {"wait": True}, {"strict": True}]):
        fluxo.call(
            {"Reference": f"zebra {max(n, 1)} {MARKUP}", **more},
            "zebra-orders",
            id=f"zebra{MARKUP}{max(n, 1)}",
        )
    fluxo.call({"Reference": "zebra"}, "zebra-orders", key="wrong")
    fluxo.call({"Reference": "zebra later"}, "zebra-later", id="zebra-later")
    fluxo.post("triggers/zebra-timer/fire")
    fluxo.post("triggers/zebra-feed/fire")
    contact = {"attributes": {"points": 1200, "name": f"zebra {MARKUP}"}}
    assert fluxo.api("PATCH", "channels/zebra-shop/contacts/zebra-1", contact).status_code < 300
    rows = f"id,points,name\nzebra-2,5,{MARKUP}\nzebra-3,{MARKUP},\n".encode()
    assert fluxo.api("POST", "channels/zebra-shop/imports", rows, content_type="text/csv").status_code == 202
    fluxo.member("zebra-clerk", groups=["Zebra staff"])
    fluxo.work()
    chores.sweep.run()
