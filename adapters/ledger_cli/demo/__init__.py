"""The tour of `ledger demo`. Each claim that it prints is checked first."""
