"""The public calls. Each validates its arguments, builds problems and runs them."""
