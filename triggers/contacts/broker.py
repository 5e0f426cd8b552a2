"""Redis as a worker reads it: a message that is not one of Fluxo's becomes a dead letter.

Celery would drop some of those with a line in the log, and stop the worker on others.
"""

import base64
import json
from typing import Any

from kombu.transport import redis

from fluxo import celery, db
from fluxo.work import queues
from triggers.contacts.models import DeadLetter

_KEPT_CHARACTERS = 20_000
_CHORES = (celery.TICK, celery.SWEEP, celery.PRUNE)


def _set_aside(queue: str, reason: str, text: str) -> None:
    with db.log_and_continue("Setting a message aside"):
        DeadLetter.objects.create(
            queue=queue,
            reason=f"A queue message is malformed. {reason}",
            content={"message": text[:_KEPT_CHARACTERS]},
        )


def _fault(message: Any) -> str | None:
    match message:
        case {
            "headers": {"task": str(task), "id": str()},
            "properties": {"delivery_tag": str(), "delivery_info": dict(), "body_encoding": "base64"},
            "content-type": "application/json",
            "content-encoding": "utf-8",
            "body": str(body),
        }:
            return _call_fault(task, body)
    return "It is not a Celery message in JSON."


def _call_fault(task: str, body: str) -> str | None:
    if task not in (celery.WAKE, *_CHORES):
        return f'Fluxo has no task "{task[:200]}".'
    try:
        call = json.loads(base64.b64decode(body))
    except (ValueError, RecursionError):
        return "Its body is not JSON."
    allowed = [[name] for name in queues.ALL] if task == celery.WAKE else [[]]
    match call:
        case [arguments, keywords, dict()] if arguments in allowed and keywords == {}:
            return None
    return f"Its arguments do not fit {task}."


class Channel(redis.Channel):
    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)  # type: ignore[misc]
        except json.JSONDecodeError as error:
            _set_aside("", "It is not JSON.", error.doc)
        return True


class Transport(redis.Transport):
    Channel = Channel

    def _deliver(self, message: Any, queue: str | None) -> None:
        if fault := _fault(message):
            _set_aside(queue or "", fault, json.dumps(message, default=str))
        else:
            super()._deliver(message, queue)
