"""Whatever the user passed, turned into validated columns."""
