"""Immutable values: plans, events, statuses, comparators and results. No I/O."""
