"""Runs agents' processes and trusts none of them. See docs/artifacts.md and docs/unattended.md."""

from ledger_agent.artifacts import Attempt, Production, produce, produce_async

__all__ = ["Attempt", "Production", "produce", "produce_async"]
