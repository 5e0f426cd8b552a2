"""What tasks know of the worker that runs them. `fluxo.processes.worker` fills it in."""

import threading
from collections.abc import Callable, Sequence

DEFAULT_CONCURRENCY = 512

concurrency = DEFAULT_CONCURRENCY
offers: Sequence[str] = ()
stopping = threading.Event()
# Given a task's name and a queue, starts that task in this worker's own pool, without the broker.
start_task: Callable[[str, str], object] = lambda task, queue: None  # noqa: E731
