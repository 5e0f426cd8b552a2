"""`make check-install`: Fluxo from a wheel, then from a git URL, in an empty environment outside the checkout."""

import re
import subprocess
import sys
import venv

from tests.support import servers
from tests.support.banner import post_as_curl_would, printed
from tests.support.stack import ROOT, Stack


def try_the_demo(program):
    stack = Stack(servers.scratch_folder(), scaled=False, fresh=True, org="HarbourLogistics")
    stack.program = [program]
    try:
        up = stack.up("--demo")
        assert post_as_curl_would(stack, printed(up, r"^curl .*")[0]).status == 200
        assert [run["status"] for run in stack.finished_runs(1)] == ["succeeded"]
        page = stack.request("GET", "/sign-in").data.decode()
        styles = re.findall(r'href="(/static/[^"]+\.css)', page)
        assert styles, page
        for asset in (*styles, "/static/fluxo/editor/main.js", "/static/unfold/css/styles.css"):
            assert stack.status(asset) == 200, asset
    finally:
        stack.close()


def main():
    folder = servers.scratch_folder()
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    venv.create(folder / "env", with_pip=True)
    install = [folder / "env/bin/pip", "install", "--quiet", "-c", ROOT / "requirements.txt"]
    for source in ([*folder.glob("*.whl")], ["--force-reinstall", "--no-deps", f"git+{ROOT.as_uri()}"]):
        subprocess.run([*install, *source], cwd=folder, check=True)
        try_the_demo(folder / "env/bin/fluxo")
        print(f"Installed from {source[-1]}: the demo serves styled pages and runs a shipment.")


main()
