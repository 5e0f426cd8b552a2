"""What holds alike for IMAP, Gmail and Graph."""

import base64
from email.message import EmailMessage

import pytest

from tests.support.mailboxes import letter
from triggers.kinds.mail import gmail, message


def with_files(subject, **files):
    built = EmailMessage()
    built["Subject"], built["From"], built["Message-ID"] = (
        subject,
        "Zoë <zoe@example.com>",
        "<files@example.com>",
    )
    built["To"], built["Cc"], built["Date"] = (
        "a@example.com, B <b@example.com>",
        "c@example.com",
        "4 Jan 2027 12:00 +0100",
    )
    built.set_content("Prijs: € 5\n")
    built.add_alternative("<p>Prijs: € 5</p>\n", "html")
    for name, content in files.items():
        built.add_attachment(content, "application", "pdf", filename=f"{name}.pdf")
    return built.as_bytes(policy=built.policy.clone(linesep="\r\n"))


def test_the_first_poll_primes_and_then_each_new_message_fires_once_in_order(mail):
    mail.add("old 1", "old 2", "old 3", "old 4")
    mail.primed()
    assert mail.fluxo.verdicts() == ["primed"] * 4
    mail.poll(*"abcde")
    assert mail.poll()["log"] == "Nothing new."
    mail.apply({"name": "Renamed"})
    mail.poll("f")
    assert mail.started() == list("abcdef")
    assert len(mail.fluxo.events()) == 10


def test_start_all_fires_what_is_there_oldest_first_and_max_items_leaves_the_rest_waiting(mail):
    mail.add(*"abcdefg")
    mail.apply(start="all", max_items=4)
    mail.poll()
    assert mail.started() == list("abcd")
    mail.box.delete("f")
    mail.poll("h")
    assert mail.started() == list("abcdegh")
    assert "deleted or moved" in mail.reasons()[0]


@pytest.mark.once
def test_the_item_has_one_shape(mail):
    mail.primed(max_content_size=10)
    mail.poll(with_files("Façade", één=b"%PDF\0\xff", large=b"x" * 11))
    [item] = mail.items()
    assert item.pop("headers")["subject"] == "Façade"
    file = {
        "content_type": "application/pdf",
        "inline": False,
        "content_base64": None,
        "content_omitted": None,
    }
    assert item == {
        "message_id": "files@example.com",
        "subject": "Façade",
        "from": "zoe@example.com",
        "from_name": "Zoë",
        "to": ["a@example.com", "b@example.com"],
        "cc": ["c@example.com"],
        "date": "2027-01-04T12:00:00+01:00",
        "unread": True,
        "text": "Prijs: € 5\n",
        "html": "<p>Prijs: € 5</p>\n",
        "content_omitted": None,
        "attachments": [
            file | {"name": "één.pdf", "size": 6, "content_base64": base64.b64encode(b"%PDF\0\xff").decode()},
            file
            | {
                "name": "large.pdf",
                "size": 11,
                "content_omitted": "It is larger than max_content_size, 10B.",
            },
        ],
    }


@pytest.mark.once
def test_the_date_of_a_message_decides_nothing(mail):
    mail.primed()
    mail.poll(letter("tomorrow", Date="Fri, 1 Jan 2100 00:00:00 +0000"))
    mail.poll(letter("today"))
    mail.poll(letter("late", Date="Sat, 1 Jan 2000 00:00:00 +0000"), letter("undated", Date=None))
    assert mail.started() == ["tomorrow", "today", "late", "undated"]


@pytest.mark.once
def test_only_the_named_folder_counts_and_another_one_primes_anew(mail):
    mail.add("old", folder="Entwürfe")
    mail.primed()
    mail.primed(folder="Entwürfe")
    mail.add("there", folder="Entwürfe")
    mail.add("read", folder="Entwürfe", read=True)
    mail.apply(folder="Entwürfe", unread_only=True)
    mail.poll("elsewhere")
    assert mail.started() == ["there"]
    assert "read already" in mail.reasons()[0]
    mail.apply(folder="Entwurfe")
    assert 'The nearest is "Entwürfe"' in mail.poll()["log"]
    assert mail.health() == "failing"


@pytest.mark.once
def test_a_message_past_the_limit_fires_without_content(mail, monkeypatch):
    monkeypatch.setattr(message, "MAX_SIZE", 2000)
    monkeypatch.setattr(gmail, "_LARGEST_RESPONSE", 3000)
    mail.primed(has_attachment=True)
    mail.poll(with_files("Huge", scan=b"x" * 3000))
    [item] = mail.items()
    assert (item["subject"], item["from"], item["attachments"]) == ("Huge", "zoe@example.com", [])
    assert "larger than 50MB" in item["content_omitted"]


@pytest.mark.once
def test_items_gives_a_run_for_each_attachment(gmail):
    gmail.primed(trigger={"items": "{Item.attachments}"}, include_content=False, subject="scans")
    gmail.poll(with_files("Scans", a=b"1", b=b"2"), with_files("Other", c=b"3"), "No scans")
    assert [(file["name"], file["content_base64"]) for file in gmail.items()] == [
        ("a.pdf", None),
        ("b.pdf", None),
    ]
    assert gmail.fluxo.verdicts() == ["started", "started", "filtered", "filtered"]


@pytest.mark.once
def test_filters(gmail):
    item = {
        "from": "Ann@Example.com",
        "to": ["x@a.test"],
        "cc": ["billing@b.test"],
        "subject": "Your INVOICE",
    }
    item["attachments"] = [{"name": "logo.png", "inline": True}]
    for settings, verdict in [
        ({"from": "ann@example.com", "to": "billing", "subject": ["order", "invoice"]}, "started"),
        ({"from": ["bob@example.com", "@example.com"], "has_attachment": False}, "started"),
        ({"from": "nn@example.com"}, "filtered"),
        ({"from": "@example.co"}, "filtered"),
        ({"to": "@example.com"}, "filtered"),
        ({"subject": "order"}, "filtered"),
        ({"has_attachment": True}, "filtered"),
    ]:
        gmail.apply(**settings)
        assert gmail.fluxo.post("triggers/mail/test", {"item": item})["verdict"] == verdict, settings
