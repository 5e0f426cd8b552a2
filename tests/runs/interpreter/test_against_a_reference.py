"""Seeded random workflows, without a database: whenever the worker dies, the run does what the reference does."""

from collections import Counter, defaultdict
from random import Random
from types import SimpleNamespace
from uuid import UUID, uuid5

import msgspec
import pytest

from fluxo import jsontext
from fluxo.core.variables import Variables
from fluxo.masking import Masker
from runs.actions.base import StepError
from runs.interpreter.attempts import Attempt
from runs.interpreter.interpreter import Interpreter
from runs.interpreter.records import Kind, Record, State
from runs.journal import Entry
from runs.models import Run, Version, Workflow
from runs.workflows.program import Program
from runs.workflows.spec import Content
from tests.runs.interpreter.random_workflows import Maker
from tests.runs.interpreter.reference import NOW, Reference

CATALOG = SimpleNamespace(organization=SimpleNamespace(pk=1), variables=lambda _: Variables({}, {}, Masker()))
SEEDS, RETRIES = 80, 3


class World:
    """The receiver. What it refuses follows from the key, and from how often the run was retried."""

    def __init__(self, run):
        self.run, self.bodies = run, defaultdict(set)

    def respond(self, key, body):
        self.bodies[key].add(body)
        return None if (key.int >> 8 * self.run.retried) % 8 == 0 else {"json": body[:8]}


class Worker:
    """Ends its calls in any order, and dies after a write with the given chance, losing those under way."""

    def __init__(self, workflow, run, random, mortality):
        self.program = Program(Version(workflow=Workflow(), definition=Content.read(workflow).data()))
        self.run, self.random, self.mortality = run, random, mortality
        self.world, self.stored, self.finished, self.now = World(run), [], set(), NOW
        self.reached = set()

    def restart(self):
        records = [msgspec.convert(jsontext.loads(data), Record) for data in self.stored]
        self.interpreter = Interpreter(self.run, self.program, lambda: CATALOG, lambda: self.now, records)
        self.under_way = []

    def call(self, step):
        assert step.idempotency_key not in self.finished, "A finished step was done again."
        response = self.world.respond(step.idempotency_key, step.value(step.settings.json_body))
        if step.previous is None and step.idempotency_key.int % 7 == 0:
            raise StepError("Busy.", transient=True, output={})
        if response is None:
            raise StepError("Refused.")
        return response

    def write(self, record):
        self.stored.append(Entry.of(record).data)
        self.reached.add((record.step, record.at))
        self.interpreter.add(record)
        if record.kind == Kind.ATTEMPT and record.status == State.SUCCEEDED:
            self.finished.add(uuid5(self.run.key, record.step + "".join(f"[{n}]" for n in record.at)))
        if self.random.random() < self.mortality:
            self.restart()

    def finish(self):
        self.restart()
        while not self.interpreter.progress.finished:
            work = None if self.under_way and self.random.random() < 0.3 else self.interpreter.next()
            if isinstance(work, Attempt):
                self.under_way.append(work.perform(self.call if work.node.action == "http" else None))
            elif work or self.under_way:
                self.write(work or self.under_way.pop(self.random.randrange(len(self.under_way))))
            else:
                self.now = self.interpreter.due_at
        return self.interpreter.progress

    def retry(self):
        self.run.retried += 1
        self.stored.append(Entry.of(Record(kind=Kind.RETRY, started_at=self.now)).data)

    def started(self, step, at):
        names = {node.name for node in self.program.outline.nodes[step["name"]].and_below()}
        return any(name in names and own[: len(at)] == at for name, own in self.reached)


def compare(seed, mortality):
    """Return the outcome of the run and of each retry."""
    random = Random(seed)
    workflow = Maker(random).workflow()
    run = Run(key=UUID(int=seed), parameters={}, context={"zone": "UTC"})
    worker, expected, outcomes = Worker(workflow, run, random, mortality), World(run), []
    reference = Reference(workflow, lambda path, body: expected.respond(uuid5(run.key, path), body))
    for _ in range(RETRIES):
        progress = worker.finish()
        cause, output = reference.run(worker.started)
        got = progress.cause and (progress.cause.step, progress.cause.at, progress.cause.message)
        assert (got, progress.output) == (cause, output), (seed, workflow)
        assert worker.world.bodies == expected.bodies, (seed, workflow)
        outcomes.append("failed" if cause else "succeeded")
        if not cause:
            break
        worker.retry()
    return tuple(outcomes)


@pytest.mark.parametrize("mortality", [0, 1], ids=["never dies", "dies after every write"])
def test_a_run_has_the_results_and_the_keys_of_the_reference(mortality):
    outcomes = Counter(compare(seed, mortality) for seed in range(SEEDS))
    assert outcomes["succeeded",] > SEEDS / 4 and outcomes["failed", "succeeded"] > SEEDS / 20
