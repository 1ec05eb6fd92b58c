"""The restrap command."""
