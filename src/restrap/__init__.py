"""The statistical bootstrap."""
