"""`dcomp.rater_quality`: which raters guess, hurry, or see the items in their own way."""
