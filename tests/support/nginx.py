"""nginx in front of Fluxo, with the `location` block that the docs give."""

import re
import shutil
import socket
from contextlib import suppress

from tests.support.servers import Server, free_port, scratch_folder
from tests.support.stack import ROOT

PROGRAM = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


class Nginx(Server):
    def __init__(self, upstream):
        self.port, self.folder = free_port(), scratch_folder()
        self.url, self.how = f"http://127.0.0.1:{self.port}", {"cwd": self.folder}
        [location] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs/operating.md").read_text(), re.DOTALL)
        self.folder.chmod(0o755)
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {}\n"
            f"http {{ {' '.join(f'{name}_temp_path {name};' for name in _TEMPORARY)} access_log off;\n"
            f"server {{ listen 127.0.0.1:{self.port}; {location.replace('http://127.0.0.1:8000', upstream)} }} }}"
        )

    def command(self):
        return [PROGRAM, "-p", self.folder, "-c", "nginx.conf", "-e", "error.log"]

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False
