import json
import os
import shutil
import subprocess
import tomllib
from importlib.metadata import requires

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from ruamel.yaml import YAML

from tests.support.documents import webhook, workflow
from tests.support.servers import wait_until
from tests.support.stack import ROOT

SERVICES = YAML(typ="safe").load(ROOT / "docker-compose.yml")["services"]


def pins(name):
    lines = map(Requirement, (ROOT / name).read_text().splitlines())
    return {
        canonicalize_name(each.name): str(each.specifier)
        for each in lines
        if not each.marker or each.marker.evaluate()
    }


def test_requirements_pin_all_that_the_project_needs_within_its_ranges():
    pinned, seen = pins("requirements.txt"), set()
    waiting = list(
        map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    )
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        assert pinned[name].startswith("==") and wanted.specifier.contains(pinned[name][2:]), wanted
        if (name, frozenset(wanted.extras)) not in seen:
            seen.add((name, frozenset(wanted.extras)))
            for own in map(Requirement, requires(name) or ()):
                if not own.marker or any(
                    own.marker.evaluate({"extra": extra}) for extra in {"", *wanted.extras}
                ):
                    waiting.append(own)
    assert {name for name, _ in seen} == set(pinned)
    assert pinned.items() <= pins("requirements-dev.txt").items()


def compose_command():
    for command in (["docker", "compose"], ["docker-compose"]):
        if (
            shutil.which(command[0])
            and b"Compose version" in subprocess.run([*command, "version"], capture_output=True).stdout
        ):
            return command
    return pytest.skip("Needs Docker Compose 2.24 or newer; it does not need a Docker engine.")


def test_the_compose_file_is_valid_and_has_no_default_secrets(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)

    def config():
        command = [*compose_command(), "config", "--format", "json"]
        return subprocess.run(
            command, cwd=tmp_path, env={"PATH": os.environ["PATH"]}, capture_output=True, text=True
        )

    assert "set it in .env" in config().stderr
    (tmp_path / ".env").write_text("FLUXO_SECRET_KEY=k\nPOSTGRES_PASSWORD=p/@\nEMAIL_URL=smtp://mail\n")
    services = json.loads(config().stdout)["services"]
    assert services["worker"]["environment"]["PGPASSWORD"] == "p/@"
    assert [each["target"] for each in services["setup"]["volumes"]] == ["/data"]
    assert services["worker"]["environment"]["EMAIL_URL"] == "smtp://mail"
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"setup"}


@pytest.mark.scaled
def test_the_compose_files_commands_and_health_checks_work_as_processes(new_stack):
    stack = new_stack(fresh=True)
    stack.env["FLUXO_SECRET_KEY"] = "shared by all"

    def here(words):
        return [word.replace("8000", str(stack.port)).replace("0.0.0.0", "127.0.0.1") for word in words]

    def is_healthy(name):
        _, program, *arguments = here(SERVICES[name]["healthcheck"]["test"])
        command = {"python": [stack.bin / "python"], "fluxo": stack.program}[program]
        return subprocess.run([*command, *arguments], env=stack.env, capture_output=True).returncode == 0

    assert "password" in stack.run(*SERVICES["setup"]["command"]).stdout
    for name in ("web", "worker", "beat"):
        assert not is_healthy(name)
        stack.start(*here(SERVICES[name]["command"]))
    stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
    for name in ("web", "worker", "beat"):
        wait_until(lambda name=name: is_healthy(name), name, timeout=120)
    assert stack.call({}).status == 200
    assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]
    assert not (stack.folder / "home").exists()


@pytest.mark.scaled
def test_the_deployment_check_is_clean(stack):
    stack.env |= {"FLUXO_PUBLIC_URL": "https://fluxo.example.com", "FLUXO_SECRET_KEY": os.urandom(32).hex()}
    assert "no issues (0 silenced)" in stack.run("check", "--deploy", "--fail-level", "WARNING").stdout
