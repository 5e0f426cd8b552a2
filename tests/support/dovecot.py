"""A throwaway Dovecot on loopback. It needs neither pytest nor Django.

server = Dovecot().start()
account = server.account()  # `account.credential()` is an entry for `credentials`
account.add(b"Subject: Hello\\r\\n\\r\\nHi")
"""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager

from imapclient import IMAPClient

from tests.support.certificates import write_certificate
from tests.support.servers import Server, free_port, scratch_folder

PASSWORD = "the-mail-password"  # of any user name; it also passes as an OAuth token
ODD_USER, ODD_PASSWORD = "odd", 'wachtwoord-é"\\'
_CONFIGURATION = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
listen = 127.0.0.1
protocols = imap
default_internal_user = {user}
default_internal_group = {group}
default_login_user = {login_user}
first_valid_uid = 1
first_valid_gid = 0
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
disable_plaintext_auth = no
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
mail_location = maildir:~/Maildir
mail_fsync = never
passdb {{
  driver = passwd-file
  args = {folder}/passwords
}}
passdb {{
  driver = static
  args = password={password}
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap {{
  service_count = 0
}}
service imap-login {{
  chroot =
  service_count = 0
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


def _program():
    return shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


def missing():
    """Why it cannot run here, if it cannot."""
    if _program() and subprocess.check_output([_program(), "--version"]).startswith(b"2.3."):
        return None
    return "Needs Dovecot 2.3: `apt-get install dovecot-imapd` on Debian 12 or Ubuntu 24.04."


class Dovecot(Server):
    def __init__(self):
        self.folder, self.port, self.tls_port, self.how = scratch_folder(), free_port(), free_port(), {}
        self.certificate = self.folder / "certificate.pem"  # trust it through SSL_CERT_FILE
        is_root = os.geteuid() == 0  # Dovecot keeps no mail as root
        owner = pwd.getpwnam("dovecot") if is_root else pwd.getpwuid(os.geteuid())
        self.folder.chmod(0o755)
        (self.folder / "mail").mkdir()
        os.chown(self.folder / "mail", owner.pw_uid, owner.pw_gid)
        (self.folder / "passwords").write_text(f"{ODD_USER}:{{PLAIN}}{ODD_PASSWORD}\n", encoding="utf-8")
        write_certificate(self.folder)
        configuration = _CONFIGURATION.format(
            user=owner.pw_name,
            group=grp.getgrgid(owner.pw_gid).gr_name,
            login_user="dovenull" if is_root else owner.pw_name,
            password=PASSWORD,
            **vars(self),
        )
        (self.folder / "dovecot.conf").write_text(configuration)

    def command(self):
        return [_program(), "-F", "-c", self.folder / "dovecot.conf"]

    def answers(self):
        assert self.process.poll() is None, f"Dovecot ended. Try: {' '.join(map(str, self.command()))}"
        try:
            with socket.create_connection(("127.0.0.1", self.port), 5) as probe:
                return probe.recv(4) == b"* OK"
        except OSError:
            return False

    def account(self, username=None):
        return Account(self, username or f"{uuid.uuid4().hex}@example.com")


class Account:
    def __init__(self, server, username):
        self.server, self.username = server, username
        self.maildir = server.folder / "mail" / username / "Maildir"

    def credential(self, **more):
        where = {"host": "127.0.0.1", "port": self.server.port, "security": "none"}
        return {"type": "imap", **where, "username": self.username, "password": PASSWORD, **more}

    @contextmanager
    def client(self):
        """The user's own mail program."""
        with IMAPClient("127.0.0.1", self.server.port, ssl=False, timeout=60) as client:
            client.login(self.username, PASSWORD)
            yield client

    def add(self, *messages, folder="INBOX", read=False):
        with self.client() as client:
            if folder != "INBOX" and not client.folder_exists(folder):
                client.create_folder(folder)
            for message in messages:
                client.append(folder, message, [b"\\Seen"] if read else [])

    def delete(self, subject):
        with self.client() as client:
            client.select_folder("INBOX")
            client.delete_messages(client.search(["SUBJECT", subject]))
            client.expunge()

    def rebuild(self, *messages):
        """As after a restore or a move to another server: a new UIDVALIDITY, and these messages."""
        for path in self.maildir.iterdir():
            # Dovecot's record of the last UIDVALIDITY stays, or it could give the same one within a second.
            if not path.name.startswith("dovecot-uidvalidity"):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.add(*messages)
