"""Every speed target, measured beside its baseline. Run `make bench`."""
