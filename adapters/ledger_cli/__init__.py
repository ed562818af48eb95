"""The `ledger` command. It wires the adapters to the core."""
