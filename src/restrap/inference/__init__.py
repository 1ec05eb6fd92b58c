"""From replicates to figures: intervals, the jackknife and diagnostics."""
