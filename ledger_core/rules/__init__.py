"""What may happen next in a run, and what it then means. No I/O and no clock."""
