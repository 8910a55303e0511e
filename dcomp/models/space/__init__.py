"""The similarity space: a fitted model of the answers, with a posterior."""
