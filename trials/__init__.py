"""Reliability trials. Each module here that defines `run(trial)` is one: see `harness`."""
