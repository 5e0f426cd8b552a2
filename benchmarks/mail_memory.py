"""Does memory stay flat while a mail trigger catches up?

    python -m benchmarks.mail_memory [--messages 10000] [--kinds imap gmail graph_mail]

A real `fluxo up` meets a mailbox with a tenth of the messages, and a fresh one meets all of them. The result is
the ratio of the worker's peak memory in the two. IMAP is a real Dovecot, the others are local stand-ins. Linux only.
"""

import argparse
import base64
import os
import sys
import time
from contextlib import ExitStack, closing
from typing import Any

import django

from benchmarks import memory
from tests.support import dovecot, servers

SECONDS = 3600
ATTACHMENT = base64.encodebytes(bytes(range(256)) * 60)  # 20 KB as sent


def mailbox(kind: str, stack: Any, cleanup: ExitStack) -> Any:
    from tests.support.mailboxes import Gmail, Graph
    from tests.support.providers import Providers

    if kind == "imap":
        server = dovecot.Dovecot().start()
        cleanup.callback(server.stop)
        return server.account()
    providers = cleanup.enter_context(Providers())
    stack.env |= providers.environment
    return (Gmail if kind == "gmail" else Graph)(providers, 500)


def catch_up(kind: str, count: int) -> tuple[float, float]:
    """The worker's peak memory in MB, and the seconds that the poll took."""
    from tests.support.mailboxes import letter
    from tests.support.product import workflow
    from tests.support.stack import Stack

    with ExitStack() as cleanup:
        stack = cleanup.enter_context(closing(Stack(servers.scratch_folder())))
        stack.env["FLUXO_POLL_SECONDS"] = str(SECONDS)
        box = mailbox(kind, stack, cleanup)
        headers = {"Content_Type": "application/pdf; name=a.pdf", "Content_Transfer_Encoding": "base64"}
        box.add(*(letter(f"Message {number}", body=ATTACHMENT, **headers) for number in range(count)))
        trigger = {"kind": kind, "environment": "Production", "credential": "box", "with": {"start": "all"}}
        trigger["routes"] = [{"workflow": "flow", "parameter": "Data"}]
        stack.apply(
            credentials={"box": box.credential()}, workflows={"flow": workflow()}, triggers={"mail": trigger}
        )
        fluxo = stack.up()
        key, began = stack.api("POST", "triggers/mail/fire")["key"], time.monotonic()
        while (poll := stack.api("GET", f"trigger-runs/{key}"))["status"] in ("waiting", "running"):
            time.sleep(0.5)
        if (
            poll["status"] != "succeeded"
            or poll["received"]["decided"] - poll["received"]["unreadable"] != count
        ):
            sys.exit(f"The poll did not take every message: {poll['log']}")
        return memory.peak(fluxo, command="worker"), time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    kinds = ["imap", "gmail", "graph_mail"]
    parser.add_argument("--messages", type=int, default=10_000)
    parser.add_argument("--kinds", nargs="+", choices=kinds, default=kinds)
    options = parser.parse_args()
    if "imap" in options.kinds and (missing := dovecot.missing()):
        sys.exit(missing)
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    for kind in options.kinds:
        peaks = []
        for count in (options.messages // 10, options.messages):
            peak, seconds = catch_up(kind, count)
            peaks.append(peak)
            print(f"{kind}: {count:,} messages in {seconds:.1f} s, peak {peak:.0f} MB", flush=True)
        print(f"{kind}: ten times the messages take {peaks[1] / peaks[0]:.2f} times the memory", flush=True)


if __name__ == "__main__":
    main()
