"""A row of `dcomp.evaluate` as a phrase."""

from typing import Any

from dcomp.base.statistics.accuracy import accuracy_in_words
from dcomp.base.statistics.intervals import Estimate


def in_words(row: Any) -> str:
    found = Estimate(row["accuracy"], row["accuracy_low"], row["accuracy_high"])
    return accuracy_in_words(found, int(row["answers"]), row["chance"])
