"""One JSON object a line. Pass keys with `extra={"trigger_run": key}`."""

import logging
from datetime import UTC, datetime

from fluxo import jsontext

_KEYS = ("organization", "trigger", "trigger_run", "run", "status", "queue")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **{key: record.__dict__[key] for key in _KEYS if key in record.__dict__},
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return jsontext.dumps(entry)
