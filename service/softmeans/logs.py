"""Logs as JSON lines on standard error, holding no user's data and no key."""

import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime

import orjson

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    """Whatever was passed in `extra` becomes a field of the line."""

    def __init__(self, *, exception_messages: bool) -> None:
        super().__init__()
        # An exception's message often quotes the value that caused it.
        self._exception_messages = exception_messages

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
        }
        if current := request_id.get():
            line["request_id"] = current
        line |= {key: value for key, value in vars(record).items() if key not in _STANDARD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            line["exception"] = repr(error) if self._exception_messages else type(error).__name__
            line["traceback"] = [
                f"{frame.f_code.co_filename}:{number} in {frame.f_code.co_name}"
                for frame, number in traceback.walk_tb(error.__traceback__)
            ]
        return orjson.dumps(line, default=str).decode()


def configure_logs(level: str) -> None:
    """Log our own events from `level` up, and the libraries' from warnings up."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(exception_messages=level == "debug"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("softmeans").setLevel(level.upper())
    # It quotes the bytes of a malformed upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
