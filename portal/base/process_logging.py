"""How every process logs: to standard error, as text or as one JSON object a line."""

import logging
from datetime import UTC, datetime
from typing import Any

import orjson

from admission.base.terminal import visible
from portal.config import config

LEVELS = ("debug", "info", "warning", "error")
FORMATS = ("text", "json")


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        """Only a record starts at the margin, so text from an object cannot pass for one."""
        return visible(super().format(record)).replace("\n", "\n  ")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": record.getMessage().encode(errors="replace").decode(),
        }
        if record.exc_info:
            entry["exception"] = self.formatException(record.exc_info)
        return orjson.dumps(entry).decode()


def logging_config() -> dict[str, Any]:
    """For `dictConfig`, from --log-level and --log-format."""
    level = config.logging.log_level.upper()
    formatter = config.logging.log_format
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {
            "text": {"()": TextFormatter},
            "json": {"()": JsonFormatter},
        },
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": formatter}},
        # Libraries stay at warnings: below that they print whole tasks and replies, Secrets included.
        "root": {"handlers": ["stderr"], "level": "ERROR" if level == "ERROR" else "WARNING"},
        "loggers": {name: {"level": level} for name in ("admission", "portal", "tasks")}
        | {"django.request": {"level": "ERROR"}},
    }
