import base64
import hashlib
import json
import random
import re

import pytest

from fluxo.work import periodic
from runs.files.models import StoredFile
from tests.support.actions import http, run_step, run_steps, tables_holding
from tests.support.documents import KEY, webhook, workflow
from tests.support.product import Product

PDF = b"%PDF-1.7\r\n\0" + random.Random(1).randbytes(50_000)
IN_BASE64 = base64.b64encode(PDF).decode()
DOWNLOAD = (200, PDF, {"Content-Type": "application/pdf"})
FILE = {"name": "één.pdf", "content_type": "application/pdf", "size": len(PDF), "content_base64": IN_BASE64}


def compute(name, **values):
    return {"name": name, "action": "set", "with": values}


def downloaded(fluxo, receiver, *steps, **options):
    receiver.replies = [DOWNLOAD]
    return run_steps(fluxo, [http("get", receiver.url + "/één.pdf"), *steps], **options)


def test_a_download_goes_on_byte_for_byte_in_every_way_and_is_stored_once(fluxo, receiver):
    file = "{Steps.get.file}"
    run = downloaded(
        fluxo,
        receiver,
        compute("keep", file=file, hash=f"{{= sha256({file})}}"),
        http("raw", receiver.url, body="{Steps.keep.file}"),
        http("part", receiver.url, multipart={"doc": file}),
        http("whole", receiver.url, json={"doc": file, "content": "{Steps.get.file.content_base64}"}),
        http("text", receiver.url, body=f"[{file}, {{= to_json({file})}}]"),
    )

    _, raw, part, whole, text = receiver.requests
    assert (raw.body, raw.headers["Content-Type"]) == (PDF, "application/pdf")
    assert b"\r\n\r\n" + PDF + b"\r\n--" in part.body
    assert (whole.json, text.json) == ({"doc": FILE, "content": IN_BASE64}, [FILE, FILE])
    assert run["steps"][0]["output"]["file"] == FILE
    assert run["steps"][1]["output"] == {"file": FILE, "hash": hashlib.sha256(PDF).hexdigest()}
    assert StoredFile.objects.count() == 1


@pytest.mark.once
def test_a_download_that_is_labelled_as_text_is_a_file_for_a_step_that_reads_one(fluxo, receiver):
    receiver.replies = [(200, b"sku\r\nR1\r\n", {"Content-Type": "text/csv"})]
    run_steps(fluxo, [http("get", receiver.url), http("put", receiver.url, body="{Steps.get.file}")])
    assert receiver.requests[1].body == b"sku\r\nR1\r\n"


def test_content_is_in_no_json_but_in_backups_and_is_pruned_with_its_run(fluxo, receiver, clock, tmp_path):
    downloaded(fluxo, receiver)
    assert list(tables_holding(IN_BASE64[:100])) == []
    fluxo.command("backup", tmp_path / "backup")
    fluxo.command("flush", "--no-input")
    fluxo.command("restore", tmp_path / "backup")
    assert fluxo.runs()[0]["steps"][0]["output"]["file"] == FILE

    waiting = downloaded(fluxo, receiver, {"name": "pause", "action": "wait", "with": {"for": "900d"}})
    clock.skip(days=400)
    periodic.prune.run()
    assert [str(row.run) for row in StoredFile.objects.all()] == [waiting["key"]]


@pytest.mark.once
def test_a_file_is_made_renamed_and_parsed_again(fluxo):
    steps = [
        compute("make", file='{= file("a.csv", to_csv({Data.rows}))}'),
        compute("read", rows="{= parse_csv({Steps.make.file})}", copy='{= file("b.csv", {Steps.make.file})}'),
    ]
    run = run_steps(fluxo, steps, {"rows": [{"name": "Zoë"}]})
    assert run["steps"][1]["output"]["rows"] == [{"name": "Zoë"}]
    listed = fluxo.get(f"runs/{run['key']}/files")["results"]
    assert [(each["step"], each["name"]) for each in listed] == [("read", "b.csv"), ("make", "a.csv")]


@pytest.mark.once
def test_files_are_downloaded_from_the_api_and_the_page_within_their_organization(fluxo, receiver, tmp_path):
    run = downloaded(fluxo, receiver, data={"scan": FILE | {"name": "<b>.html"}})
    [listed] = fluxo.get(f"runs/{run['key']}/files")["results"]
    route = f"runs/{run['key']}/files/{listed['key']}"
    ann = fluxo.member("ann", "view")
    links = re.findall(r'href="([^"]*/files/[^"]*)"', ann.get(f"/admin/runs/run/{run['key']}/change/").text)

    assert len(links) == 2
    for response in (fluxo.api("GET", route), *map(ann.get, links)):
        assert response.getvalue() == PDF and response["Content-Disposition"].startswith("attachment")

    other = Product(tmp_path, "other")
    claimed = {"name": "x", "content_key": StoredFile.objects.get().content_key.hex}
    assert (
        "is not there" in run_step(other, "http", {"url": receiver.url, "body": "{Data}"}, claimed)["error"]
    )
    assert run_step(other, "set", {"file": "{Data}"}, claimed)["output"] == {"file": claimed}
    bob = other.member("bob", "manage")
    assert {each.status_code for each in (other.api("GET", route), *map(bob.get, links))} == {404}


def test_a_file_with_a_secret_is_sent_on_but_stored_encrypted_and_given_to_nobody(fluxo, receiver, settings):
    steps = [
        compute("make", file='{= file("key.txt", {Env.key})}'),
        http("send", receiver.url, body="{Steps.make.file}"),
    ]
    receiver.replies = [(400, {})]
    run = run_steps(
        fluxo,
        steps,
        environments={"Production": {"variables": {"key": {"credential": "key"}}}},
    )
    [listed] = fluxo.get(f"runs/{run['key']}/files")["results"]
    assert fluxo.api("GET", f"runs/{run['key']}/files/{listed['key']}").status_code == 403
    assert run["steps"][0]["output"]["file"]["content_base64"] is None
    assert KEY.encode() not in bytes(StoredFile.objects.get().content)

    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a new key", [settings.SECRET_KEY]
    fluxo.command("rotate_key")
    settings.SECRET_KEY_FALLBACKS = []
    fluxo.post(f"runs/{run['key']}/retry")
    fluxo.work()
    assert [request.body for request in receiver.requests] == [KEY.encode()] * 2


@pytest.mark.once
@pytest.mark.parametrize(
    ("headers", "body", "name", "text"),
    [
        ({"Content-Type": "text/csv"}, b"a,b", None, "a,b"),
        ({}, b"plain", None, "plain"),
        ({"Content-Type": "application/octet-stream"}, b"[1]", "file.bin", "[1]"),
        ({"Content-Type": "text/csv"}, b"Zo\xeb", "file.csv", "Zo\ufffd"),
        ({"Content-Disposition": 'attachment; filename="../a b.txt"'}, b"hi", "a b.txt", "hi"),
        ({"Content-Disposition": "attachment; filename*=UTF-8''%E2%82%AC.x; filename=e.x"}, b"", None, ""),
        ({"Content-Disposition": "attachment; filename*=UTF-8''%E2%82%AC.x; filename=e.x"}, b"e", "€.x", "e"),
        ({"Content-Type": "image/png"}, b"\x89PNG\0", "file.png", ""),
    ],
)
def test_which_responses_are_files(fluxo, receiver, headers, body, name, text):
    receiver.default = (200, body, headers)
    output = run_step(fluxo, "http", {"url": receiver.url})["output"]
    assert (output.get("file", {}).get("name"), output["text"]) == (name, text)


@pytest.mark.once
def test_a_file_goes_through_a_child_and_back(fluxo, receiver):
    child = {"parameters": {"Doc": {"type": "File"}}, "steps": [compute("a")], "output": {"doc": "{Doc}"}}
    call = {"workflow": "child", "parameters": {"Doc": "{Steps.get.file}"}}
    steps = [
        http("get", receiver.url),
        {"name": "call", "action": "workflow", "with": call},
        http("send", receiver.url, body="{Steps.call.output.doc}"),
    ]
    receiver.replies = [DOWNLOAD]
    fluxo.apply(workflows={"child": child, "flow": workflow(*steps)}, triggers={"hook": webhook()})
    fluxo.call({})
    fluxo.work()
    assert receiver.requests[1].body == PDF
    assert {str(row.run) for row in StoredFile.objects.all()} == {run["key"] for run in fluxo.runs()}


@pytest.mark.once
@pytest.mark.parametrize("sensitive", [False, True])
def test_content_alone_is_sent_on_and_hidden_if_sensitive(fluxo, receiver, sensitive):
    receiver.replies = [DOWNLOAD]
    steps = [
        http("get", receiver.url) | {"sensitive": sensitive},
        compute("copy", content="{Steps.get.file.content_base64}"),
        http("send", receiver.url, json="{Steps.copy.content}"),
    ]
    whole = [
        http("whole", receiver.url, json="{Steps.get.file}"),
        compute("text", said="It is {Steps.get.file}", copy='{= file("b", {Steps.get.file})}'),
    ]
    run = run_steps(fluxo, steps + whole * sensitive)

    assert (run["status"], receiver.requests[1].json) == ("succeeded", IN_BASE64)
    shown = json.dumps([run, fluxo.get(f"runs/{run['key']}/attempts")])
    assert (IN_BASE64[:100] in shown) == any(tables_holding(IN_BASE64[:100])) == (not sensitive)
    assert {each["secret"] for each in fluxo.get(f"runs/{run['key']}/files")["results"]} == {sensitive}
