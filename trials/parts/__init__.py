"""What the trials are built from."""
