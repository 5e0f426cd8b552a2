"""How long `fluxo apply` takes for a large YAML file, start-up included, and how long a webhook waits meanwhile.

    python -m benchmarks.apply [--definitions 5000] [--scaled]

Half of the definitions are workflows, and half are their webhooks.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.harness import fluxo, now
from tests.support.documents import webhook, workflow

WORKFLOW = """\
  flow-{n}:
    steps:
      - {{name: note, action: log, with: {{message: "{message}"}}}}
"""
TRIGGER = """\
  hook-{n}: {{kind: webhook, environment: Production, credential: key, routes: [{{workflow: flow-{n}}}]}}
"""


def text(pairs, message):
    workflows = "".join(WORKFLOW.format(n=n, message="Hello" if n else message) for n in range(pairs))
    triggers = "".join(TRIGGER.format(n=n) for n in range(pairs))
    return f"fluxo: 1\norganization: {{slug: acme}}\nworkflows:\n{workflows}triggers:\n{triggers}"


def measure(stack, name, *arguments):
    began, slowest = now(), 0
    with ThreadPoolExecutor(1) as thread:
        command = thread.submit(stack.run, "apply", *arguments)
        while not command.done():
            sent = now()
            assert stack.call({}).status == 200
            slowest = max(slowest, now() - sent)
            time.sleep(0.05)
        command.result()
    print(f"{name}: {now() - began:.1f} s, slowest webhook {slowest:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--definitions", type=int, default=5000)
    parser.add_argument("--scaled", action="store_true", help="on PostgreSQL with Redis")
    options = parser.parse_args()
    with fluxo(options.scaled) as stack:
        stack.apply(workflows={"flow": workflow()}, triggers={"hook": webhook()})
        stack.web()
        assert stack.call({}).status == 200
        (file := stack.folder / "large.yaml").write_text(text(options.definitions // 2, "Hello"))
        measure(stack, "a dry run", file, "--dry-run")
        measure(stack, "all new", file)
        file.write_text(text(options.definitions // 2, "Bye"))
        measure(stack, "one changed", file)


if __name__ == "__main__":
    main()
