from fluxo.celery import PRUNE, SWEEP, WAKE, app
from fluxo.core.work import chores, wake


@app.task(name=WAKE)
def wake_lane(queue: str) -> None:
    wake.wake_here(queue)


@app.task(name=SWEEP)
def sweep() -> None:
    chores.sweep.run()


@app.task(name=PRUNE)
def prune() -> None:
    chores.prune.run()
