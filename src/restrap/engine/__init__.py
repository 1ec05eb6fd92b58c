"""A statistic, a scheme and data make a Problem; a Runner works through its resamples."""
