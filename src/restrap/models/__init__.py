"""Regression models. Each is a statistic whose components are its parameters."""
