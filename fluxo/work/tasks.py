from fluxo.celery import PRUNE, SWEEP, WAKE, app
from fluxo.work import periodic, wake


@app.task(name=WAKE)
def wake_lane(queue: str) -> None:
    wake.wake_here(queue)


@app.task(name=SWEEP)
def sweep() -> None:
    periodic.sweep.run()


@app.task(name=PRUNE)
def prune() -> None:
    periodic.prune.run()
