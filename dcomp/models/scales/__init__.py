"""One number for each item: Bradley-Terry scores from preferences, and difference scales of ordered levels."""
