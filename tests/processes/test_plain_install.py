"""What `pip install` of the wheel or a git URL gives is enough, embedded and on PostgreSQL with Redis."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support import installs
from tests.support.banner import post_as_curl_would, printed


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_serves_styled_pages_and_runs_a_shipment(new_stack, source):
    how = {"program": installs.from_git()} if source == "git" else {"fresh": True}
    stack = new_stack(org="HarbourLogistics", **how)
    up = stack.up("--demo")
    assert post_as_curl_would(stack, printed(up, r"^curl .*")[0]).status == 200
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]

    page = stack.request("GET", "/sign-in").data.decode()
    styles = re.findall(r'href="(/static/[^"]+\.css)', page)
    assert styles, page
    for asset in (*styles, "/static/fluxo/editor/main.js", "/static/unfold/css/styles.css"):
        assert stack.status(asset) == 200, asset
    assert "Traceback" not in stack.logs()


@pytest.mark.once
def test_processes_see_neither_the_checkout_nor_development_packages(stack):
    def origin(module):
        script = f"import {module}; print({module}.__file__)"
        command = [stack.bin / "python", "-c", script]
        return subprocess.run(command, env=stack.env, cwd=stack.folder, capture_output=True, text=True)

    assert Path(origin("triggers").stdout.strip()).is_relative_to(stack.bin.parent)
    for module in ("pytest", "hatchling", "tests.support"):
        assert "ModuleNotFoundError" in origin(module).stderr, module
