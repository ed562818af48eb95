"""Reliability trials. Every module here but `harness` and `parts` is one."""
