"""Running plans: one step's actions and checks at a time, for a bound plan or for an agent."""

from ledger_core.engine.batch import run_plan
from ledger_core.engine.options import Budgets, RunOptions
from ledger_core.engine.run import Finished, Run

__all__ = ["Budgets", "Finished", "Run", "RunOptions", "run_plan"]
