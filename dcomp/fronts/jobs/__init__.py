"""Scheduled jobs: job files, runs, and publishing their results."""
