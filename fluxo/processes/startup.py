"""What a worker and beat do before they start, whether `celery` or `fluxo` starts them."""

import logging
import sys
from functools import cache
from typing import Any

from celery import signals

from fluxo import db
from fluxo.core import installation
from fluxo.processes import garbage
from fluxo.schema.problems import Refused


@cache
def check_or_exit() -> None:
    try:
        installation.prepare()
    except Refused as refusal:
        sys.exit(str(refusal))
    except db.UNAVAILABLE as error:
        sys.exit(f"The database cannot be reached: {error}")
    db.release()
    garbage.collect_seldom()


@signals.setup_logging.connect
def _keep_json_logs(loglevel: int | str | None, logfile: str | None, **_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver, so its two options are applied here."""
    root = logging.getLogger()
    logging.getLogger("celery").setLevel(loglevel or logging.WARNING)
    if logfile:
        handler = logging.FileHandler(logfile, encoding="utf-8")
        handler.setFormatter(root.handlers[0].formatter)
        root.handlers = [handler]
