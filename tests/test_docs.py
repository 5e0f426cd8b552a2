import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from fluxo.expressions import FUNCTIONS
from tests.support.documents import KEY, webhook, workflow
from tests.support.stack import ROOT

pytestmark = pytest.mark.once
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page.stem}-{n}")
        for page in PAGES
        for n, text in enumerate(blocks(page, "yaml"))
    ],
)
def test_an_example_file_applies_once_and_exports_to_the_same(fluxo, monkeypatch, settings, text):
    settings.FLUXO_FOLDER_ROOTS = [Path("/")]
    for name in re.findall(r"env: (\w+)", text):
        monkeypatch.setenv(name, "whsec_c2VjcmV0")
    assert "created" in fluxo.apply_text(text)
    assert fluxo.stderr == ""
    assert fluxo.apply_text(text) == "No changes.\n"
    slug = re.search(r"slug: (\w+)", text)[1]
    assert fluxo.apply_text(fluxo.command("export", slug)) == "No changes.\n"


def test_the_readmes_example_passes_its_test(fluxo, tmp_path):
    (path := tmp_path / "shop.yaml").write_text(blocks(ROOT / "README.md", "yaml")[0])
    assert "1 passed" in fluxo.command("test", path)


@pytest.mark.skipif(not shutil.which("curl"), reason="Needs curl.")
def test_the_tutorial_goes_as_written(stack):
    page = ROOT / "docs/tutorial.md"
    (stack.folder / "shop.yaml").write_text(blocks(page, "yaml")[0])
    lines = "".join(blocks(page, "console")).replace("http://127.0.0.1:8000", stack.url).splitlines()
    script = [f'set -e; fluxo() {{ "{stack.bin}/fluxo" "$@"; }}']
    script += [f"echo '<next>'; {line[2:]}" for line in lines if line.startswith("$ ")]
    stack.web()
    done = subprocess.run(
        ["bash", "-c", "\n".join(script)], env=stack.env, cwd=stack.folder, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    outputs, output = iter(done.stdout.split("<next>")[1:]), None
    for line in lines:
        if line.startswith("$ "):
            output = next(outputs)
        else:
            assert line in output


def test_the_examples_of_functions_are_true(fluxo, clock):
    examples = re.findall(
        r"^\| `([a-z_0-9]+\(.*?)` \|", (ROOT / "docs/expressions.md").read_text(), re.MULTILINE
    )
    named = set(re.findall(r"(\w+)\(", " ".join(examples)))
    assert FUNCTIONS.keys() - named == {"campaign_link"}
    triggers = {f"t{n}": webhook(condition=example) for n, example in enumerate(examples)}
    fluxo.apply(workflows={"flow": workflow(several_triggers=True)}, triggers=triggers)
    for slug, example in zip(triggers, examples, strict=True):
        assert fluxo.post(f"triggers/{slug}/test", {"item": {}})["verdict"] == "started", example


def test_the_worked_examples_of_expressions_give_what_they_say(fluxo):
    page = ROOT / "docs/expressions.md"
    examples = re.findall(r"^# .*?\n(.*?)\n([→✗]) (.*?)$", blocks(page, "text")[0], re.MULTILINE | re.DOTALL)
    steps = [
        {"name": f"s{n}", "action": "set", "with": {"value": f"{{= {source}}}"}}
        for n, (source, _, _) in enumerate(examples)
    ]
    flow = workflow(*steps, parameters={"Order": {"type": "Any"}})
    routes = [{"workflow": "flow", "parameter": "Order"}]
    fluxo.apply(workflows={"flow": flow}, triggers={"hook": webhook(routes=routes)})
    fluxo.call(blocks(page, "json")[0].encode())
    fluxo.work()
    assert len(examples) > 5
    for (source, mark, said), step in zip(examples, fluxo.runs()[0]["steps"], strict=True):
        assert step["output"] == {"value": json.loads(said)} if mark == "→" else said in step["error"], source


def test_the_worked_examples_of_workflows_give_what_they_say(fluxo, receiver, clock, monkeypatch):
    page = ROOT / "docs/workflows.md"
    (_, *files), (order, *outputs) = blocks(page, "yaml"), map(json.loads, blocks(page, "json"))
    pages = {"/customers": ("Ann", 2), "/customers?after=2": ("Bo", None)}

    def erp(request, _):
        if request.path == "/lines":
            return 404 if request.json["sku"] == "X9" else 200, {"id": f"line-{request.json['sku']}"}
        if request.path in pages and request.headers["Authorization"] == "Bearer t0k3n":
            name, following = pages[request.path]
            return 200, {"customers": [{"name": name}], "next": following}
        return 200, {"token": "t0k3n"}

    receiver.default = erp
    monkeypatch.setenv("SHOP_KEY", KEY)
    for text, trigger, output in zip(files, ("orders", "sync"), outputs, strict=True):
        fluxo.apply_text(
            re.sub(r"slug: \w+", "slug: acme", text).replace("https://erp.example.com", receiver.url)
        )
        fluxo.call(order, trigger)
        fluxo.work()
        clock.skip(days=3)
        fluxo.work()
        assert fluxo.runs(trigger=trigger)[0]["output"] == output


def test_the_reference_is_what_the_code_says(fluxo):
    assert fluxo.command("reference") == (ROOT / "docs/reference.md").read_text()


def test_every_setting_is_listed():
    read = set(re.findall(r'(?:env\.\w+|_list)\(\s*"([A-Z_]+)"', (ROOT / "fluxo/settings.py").read_text()))
    assert read - set(re.findall(r"`([A-Z_]+)`", (ROOT / "docs/settings.md").read_text())) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], (
                path,
                anchor,
            )
    assert page.name == "README.md" or f"docs/{page.name}" in (ROOT / "README.md").read_text()
