"""Turn a user's function into a statistic graph, by calling it once on stand-ins."""
