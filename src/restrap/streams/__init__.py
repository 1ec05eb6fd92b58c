"""Data larger than memory, reduced in two passes to a small table that the engine can use."""
