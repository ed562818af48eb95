"""Diagnostics. They go through `logging`, and so are silent until a program asks for them."""

import logging
from typing import Final

import structlog

_logger: Final = logging.getLogger("ledger")
_logger.addHandler(logging.NullHandler())

# Give it only ids, statuses and text that has been masked.
log: Final[structlog.stdlib.BoundLogger] = structlog.wrap_logger(
    _logger,
    wrapper_class=structlog.stdlib.BoundLogger,
    processors=[
        structlog.stdlib.filter_by_level,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.KeyValueRenderer(key_order=["timestamp", "level", "event"]),
    ],
)
