"""Text, frames and plots, made from plain records."""
