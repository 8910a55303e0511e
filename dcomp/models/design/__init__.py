"""Designing a study: how many questions to ask, and which."""
