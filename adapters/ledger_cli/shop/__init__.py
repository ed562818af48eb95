"""A small shop on loopback to try tests on. It has one bug on purpose: see `store.COUPONS`."""

from ledger_cli.shop.server import serve
from ledger_cli.shop.store import PASSWORD, USER

__all__ = ["PASSWORD", "USER", "serve"]
