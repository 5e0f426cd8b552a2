"""The Celery tasks. A message names a queue and holds no state, so a lost or repeated one does no harm."""

from fluxo.work import base, periodic
from fluxo.work.broker import app


def _define(name: str) -> None:
    @app.task(name=name, shared=False)
    def task(queue: str | None = None) -> None:
        for work in base.registry.values():
            if work.task == name and queue in (None, work.queue):
                work.run_as_task()


for _name in {work.task for work in base.registry.values()}:
    _define(_name)


@app.task(name=periodic.tick.task, shared=False)
def tick() -> None:
    periodic.tick.run()


@app.task(name="fluxo.wake", shared=False)
def wake(queue: str = "") -> None:
    """The first release sent these, and some may still be in Redis after an upgrade."""
    for work in base.announced_by(queue):
        work.start_here()
