import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from fluxo import jsontext
from fluxo.masking import MASK
from runs.models import Workflow
from tests.support.documents import KEY, webhook, workflow
from triggers.console import workflows as console

TOKEN = "a-sensitive-token"
LOGIN = {"name": "login", "action": "http", "with": {"url": "{Env.erp}/login"}, "sensitive": True}


def total(amount="{Data.n}"):
    return {"name": "total", "action": "set", "with": {"amount": amount}}


def send(**more):
    body = {"amount": "{Steps.total.amount}", "token": "{Steps.login.json.token}", "key": "{Env.key}"}
    return {"name": "send", "action": "http", "with": {"url": "{Env.erp}/invoices", "json": body}, **more}


def environments(url):
    return {"Production": {"variables": {"erp": url, "key": {"credential": "key"}}}}


@pytest.fixture
def past(fluxo, receiver):
    """Four runs, for the amounts 0 to 3. The last one failed at `send`."""
    flows = {"flow": workflow(LOGIN, total(), send())}
    fluxo.apply(environments=environments(receiver.url), workflows=flows, triggers={"hook": webhook()})
    receiver.default = lambda request, _: (404 if b'"amount":3' in request.body else 200, {"token": TOKEN})
    for n in range(4):
        fluxo.call({"n": n})
    fluxo.work()
    return fluxo


def backtest(fluxo, *steps, **changes):
    result = fluxo.post(
        "workflows/flow/backtest", {"changes": changes | ({"steps": list(steps)} if steps else {})}
    )
    assert TOKEN not in str(result) and KEY not in str(result)
    return result


def test_it_says_what_would_have_differed_and_changes_and_sends_nothing(past, receiver):
    assert backtest(past)["summary"] == "Of 4 runs, none would have differed."
    with CaptureQueriesContext(connection) as queries:
        result = backtest(past, LOGIN, total("{= if({Data.n} == 1, 1, 8 / {Data.n})}"), send())
    assert result["summary"] == (
        "Of 4 runs, 2 would have sent another amount to /invoices, and 1 would have failed at `total`."
    )
    assert (result["examined"], result["changed"]) == (4, 3)
    assert result["not_judged"] == ["The rest of 2 runs, because the request of `send` changed."]
    example = result["examples"][1]
    assert example["run"] == past.runs()[2]["key"]
    assert example["before"]["json"] == {"amount": 2, "token": MASK, "key": MASK}
    assert example["after"]["json"]["amount"] == 4
    assert len(receiver.requests) == 8
    assert not [
        each for each in queries if not each["sql"].startswith("SELECT") and "apitoken" not in each["sql"]
    ]


@pytest.mark.once
def test_it_never_guesses_and_shows_no_secret(past):
    def said(*steps, **changes):
        return backtest(past, *steps, **changes)["summary"].removeprefix("Of 4 runs, ")

    usual = LOGIN, total()
    assert said(*usual, send(), send(name="more")) == "3 would have gone on to `more`."
    assert (
        said(LOGIN | {"when": "{Data.n} > 0"}, total(), send())
        == "1 would have come to `send` without `login`."
    )
    assert said(*usual, send(when="{Data.n} > 0")) == "1 would have left out `send`."
    assert said(*usual, send(retries=9)) == "1 could not be judged."
    assert said(*usual, send(on_error="continue")) == "1 would have succeeded instead of failing at `send`."
    assert said(*usual, send(fail_if="{Result.status} == 200")) == "3 would have failed at `send`."
    assert said(LOGIN, total("{Item.n}"), send()) == "none would have differed."
    assert said(parameters={"Data": {"type": "Text"}}, steps=[LOGIN]).startswith("4 would have been refused")
    revealing = [LOGIN | {"sensitive": False}, total(), send()]
    assert said(*revealing, output="{Steps.login.json}") == "3 would have given another output."

    unknown = LOGIN | {"with": LOGIN["with"] | {"credential": "none"}}
    wrong = past.api("POST", "workflows/flow/backtest", {"changes": {"steps": [unknown]}})
    assert wrong.status_code == 400 and wrong.json()["errors"][0]["path"].startswith("changes.steps[0]")
    operator = past.command("token", past.org, "--role", "operate", "--name", "other").strip()
    assert past.api("POST", "workflows/flow/backtest", {}, token=operator).status_code == 403
    past.apply(environments=environments("https://other.example.com"))
    assert said() == "4 could not be judged."


@pytest.mark.once
def test_the_console_works_in_parts_with_a_progress_bar(past, monkeypatch):
    monkeypatch.setattr(console, "_SECONDS_PER_REQUEST", 0)
    past.apply(workflows={"flow": workflow(LOGIN, total("{= {Data.n} * 1.5}"), send(), publish=False)})
    browser, page = past.member("boss", "manage"), f"/admin/runs/workflow/{Workflow.objects.get().pk}/"
    assert "Backtest the draft" in browser.get(f"{page}change/").text
    done, text = [], browser.post(f"{page}backtest/").text
    while bar := re.search(r'max="4" value="(\d)".*data-state="(.*?)"', text):
        done.append(int(bar[1]))
        text = browser.post(f"{page}backtest/", {"state": html.unescape(bar[2])}).text
    assert done == [1, 2, 3, 4]
    assert backtest(past)["summary"] in text and "4.5" in text
    assert past.member("viewer", "view").post(f"{page}backtest/").status_code == 403


@pytest.mark.once
def test_a_run_that_is_saved_as_a_test_passes_and_holds_no_secret(past):
    browser, folder = past.member("viewer", "view"), past.folder / "saved"
    folder.mkdir()
    (folder / "base.yaml").write_text(past.command("export", past.org))
    for run in past.runs()[2:]:
        assert "Save as test" in browser.get(f"/admin/runs/run/{run['key']}/change/").text
        assert "/invoices" in browser.get(f"/admin/runs/run/{run['key']}/test/").text
        text = browser.get(f"/admin/runs/run/{run['key']}/test/?download").getvalue().decode()
        assert TOKEN not in text and KEY not in text
        assert f"amount: {jsontext.dumps(run['parameters']['Data']['n'])}" in text
        (folder / f"{run['key']}.yaml").write_text(text)
    assert past.command("test", folder).endswith("2 passed.\n")
