"""Figures with matplotlib. `dcomp.plot` has the public ones."""
