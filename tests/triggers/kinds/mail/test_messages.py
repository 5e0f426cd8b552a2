"""Mail as it is really sent."""

import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxo import jsontext
from tests.support.mailboxes import letter
from triggers.kinds.mail.message import whole_item
from triggers.kinds.mail.settings import MailSettings

_READINGS = {
    "attachment_count": lambda item: len(item["attachments"]),
    "attachment_names": lambda item: [file["name"] for file in item["attachments"]],
    "from": lambda item: [item["from"]],
}


def read(raw):
    return whole_item(raw, MailSettings(), unread=True)


def multipart(*parts, type="mixed"):
    body = b"".join(b"--cut\r\n" + part + b"\r\n" for part in parts) + b"--cut--\r\n"
    return letter("parts", Content_Type=f"multipart/{type}; boundary=cut", body=body)


@pytest.mark.once
def test_every_message_of_the_corpus_fires_with_its_expected_values(imap, corpus):
    cases = json.loads((corpus / "mail/expected.json").read_bytes())
    assert len(cases) == len(list((corpus / "mail").glob("*/*.eml")))
    imap.primed()
    imap.poll(*((corpus / "mail" / name).read_bytes() for name in cases))
    for (name, case), item in zip(cases.items(), imap.items(), strict=True):
        for key, value in (case["expected"] or {}).items():
            if key == "text_contains":
                assert value in item["text"], name
            else:
                assert (_READINGS[key](item) if key in _READINGS else item[key]) == value, name
        assert item["message_id"] or not case["observed"]["has_message_id"], name


def test_odd_messages_stop_no_poll(gmail):
    nested = b"".join(
        b"--%d\r\nContent-Type: multipart/mixed; boundary=%d\r\n\r\n" % (n, n + 1) for n in range(990)
    )
    gmail.primed()
    gmail.poll(
        multipart(*[b"\r\npart"] * 1001),
        letter("deep", Content_Type="multipart/mixed; boundary=0", body=nested),
        letter("nul \0", Message_ID="<\0>", body=b"\0\xff"),
        b"",
        "last",
    )
    assert gmail.fluxo.verdicts() == ["error", "error", "started", "started", "started"]
    assert "more than 1,000 parts" in gmail.reasons("error")[0]


@pytest.mark.parametrize(
    ("charset", "body", "text"),
    [
        ("ISO-8859-2", "Žluťoučký".encode("iso8859-2"), "Žluťoučký"),
        ("x-unheard-of", "café".encode(), "café"),
        ("hex", b"abc", "abc"),
        ("punycode", b"caf-dma", "caf-dma"),
        ("us-ascii", "café".encode(), "café"),
        ("iso-8859-1", "€ 5".encode("cp1252"), "€ 5"),
        ("shift_jis", "①".encode("cp932"), "①"),
    ],
)
def test_text_is_read_in_its_charset(charset, body, text):
    assert read(letter("x", Content_Type=f"text/plain; charset={charset}", body=body))["text"] == text


@pytest.mark.parametrize(
    ("parameter", "name"),
    [
        ('filename="=?ISO-8859-2?Q?=AElu=BB.pdf?="', "Žluť.pdf"),
        ("filename*0*=utf-8''%C3%A9%C3;\r\n filename*1*=%A9n.pdf", "één.pdf"),
        ('filename="één.pdf"', "één.pdf"),
        ('filename="../../up.pdf"', "up.pdf"),
        ('filename=".."', "attachment-1.pdf"),
        ("size=3", "attachment-1.pdf"),
    ],
)
def test_an_attachment_gets_a_readable_name_that_is_no_path(parameter, name):
    part = f"Content-Type: application/pdf\r\nContent-Disposition: attachment; {parameter}\r\n\r\nPDF"
    assert [file["name"] for file in read(multipart(part.encode()))["attachments"]] == [name]


@pytest.mark.parametrize(
    ("header", "name", "address"),
    [
        ('"Doe, Jo" <jo@a.test>', "Doe, Jo", "jo@a.test"),
        ("=?utf-8?Q?Doe=2C_Jo?= <jo@a.test>", "Doe, Jo", "jo@a.test"),
        ("Doe, Jo <jo@a.test>", "Jo", "jo@a.test"),
        ("boss@b.test <jo@a.test>", "boss@b.test", "jo@a.test"),
        ('"x, boss@b.test <boss@b.test>" <jo@a.test>', "x, boss@b.test <boss@b.test>", "jo@a.test"),
        ("jo@a.test (Jo)", "Jo", "jo@a.test"),
        ("<>", "", ""),
    ],
)
def test_the_sender_is_the_address_and_never_the_name(header, name, address):
    item = read(letter("x", From=header))
    assert (item["from_name"], item["from"]) == (name, address)


def test_mail_with_only_html_has_text_too():
    markup = "<style>p {color: red}</style><p>Total:\r\n<b>&euro;&nbsp;5</b></p><!-- x --><div>Bye</div>"
    assert read(letter("x", Content_Type="text/html", body=markup))["text"] == "Total: € 5\nBye"


def test_a_forwarded_message_keeps_its_bytes_and_its_text_to_itself():
    inner = letter("inner", body="Één")
    item = read(multipart(b"\r\nSee below.", b"Content-Type: message/rfc822\r\n\r\n" + inner))
    assert item["text"] == "See below."
    assert [base64.b64decode(file["content_base64"]) for file in item["attachments"]] == [inner]


def test_a_broken_header_line_hides_none_after_it():
    assert read(b"Received: x\r\nquite Broken: y\r\n" + letter("found"))["subject"] == "found"


def test_headers_past_the_limit_are_dropped_and_the_body_is_kept():
    item = read(letter("long", **{f"X-{n}": "x" * 1000 for n in range(300)}))
    assert (item["subject"], item["text"], "x-299" in item["headers"]) == ("long", "Hello.", False)


_NAMES = ["From", "To", "Subject", "Date", "Content-Type", "Content-Disposition", "Content-Transfer-Encoding"]
_PIECES = [
    *"\"'<>()@,;:=*\\% \0é",
    *[
        "=?utf-8?B?",
        "=?x?Q?=FF",
        "=?idna?Q?",
        "?=",
        "\r\n ",
        "text/html",
        "multipart/mixed",
        "message/rfc822",
    ],
    *["; boundary=", "; charset=", "; charset*=", "; name*0*=", "; name*=", "idna''", "base64", "x-uuencode"],
    *["1 Jan 99999", " 00:00 +9999", "a"],
]
_VALUES = st.lists(st.sampled_from(_PIECES), max_size=8).map("".join)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(_NAMES), _VALUES), max_size=4), st.binary(max_size=20))
def test_any_headers_give_an_item(headers, body):
    raw = "".join(f"{name}: {value}\r\n" for name, value in headers).encode() + b"X-Last: here\r\n\r\n" + body
    assert jsontext.normalise(read(raw))["headers"]["x-last"] == "here"


@pytest.mark.parametrize(
    ("label", "codec", "words"),
    [
        ("windows-874", "cp874", "ใบแจ้งหนี้"),
        ("gb2312", "gb18030", "發票😀"),
        ("ks_c_5601-1987", "cp949", "똠방각하"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("utf-7", "utf-7", "é"),
        ("nonsense", "utf-8", "é"),
    ],
)
def test_a_label_means_the_same_in_body_headers_and_file_names(label, codec, words):
    word = f"=?{label}?B?{base64.b64encode(words.encode(codec)).decode()}?="
    parts = [
        f"Content-Type: text/plain; charset={label}\r\n\r\n".encode() + words.encode(codec),
        f'Content-Disposition: attachment; filename="{word}"\r\n\r\nx'.encode(),
        f"Content-Disposition: attachment; filename*={label}''{quote(words, encoding=codec)}\r\n\r\nx".encode(),
    ]
    item = read(multipart(*parts).replace(b"Subject: parts", f"Subject: {word}".encode()))
    assert [item["subject"], item["text"], *(file["name"] for file in item["attachments"])] == [words] * 4
