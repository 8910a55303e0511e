"""Estimates with their intervals, accuracy, the test for noise, and exact sums. All on plain arrays."""
