"""Everything that a run keeps on disk, and the masking that comes before it."""
