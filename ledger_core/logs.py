"""Diagnostics. They go through `logging`, and so are silent until a program asks for them."""

import logging
from functools import cache
from typing import Any, Final

_logger: Final = logging.getLogger("ledger")
_logger.addHandler(logging.NullHandler())


class _Log:
    """Give it only ids, statuses and text that has been masked."""

    def info(self, event: str, **fields: object) -> None:
        if _logger.isEnabledFor(logging.INFO):
            _structured().info(event, **fields)

    def warning(self, event: str, **fields: object) -> None:
        _structured().warning(event, **fields)


@cache
def _structured() -> Any:
    # Importing it takes longer than a short run does.
    import structlog

    return structlog.wrap_logger(
        _logger,
        wrapper_class=structlog.stdlib.BoundLogger,
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"]),
        ],
    )


log: Final = _Log()
