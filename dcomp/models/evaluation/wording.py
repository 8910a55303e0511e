"""A row of `dcomp.evaluate` as a phrase."""

from typing import Any

from dcomp.errors import counted


def in_words(row: Any) -> str:
    """Such as "67.0% of 1,200 answers (95% interval 64.2% to 69.7%; chance is 33.3%)"."""
    return (
        f"{row['accuracy']:.1%} of {counted(int(row['answers']), 'answer')} (95% interval "
        f"{row['accuracy_low']:.1%} to {row['accuracy_high']:.1%}; chance is {row['chance']:.1%})"
    )
