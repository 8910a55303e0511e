"""The warnings that were given while a report was made, as the page may tell them."""

import contextlib
import re
import warnings
from collections.abc import Iterator

from dcomp.errors import DcompWarning, warn

# A warning about the input can quote paths, raters and any cell, which no search would find for certain. So the
# page quotes only those that are known to hold nothing but counts and items, and has its own words for the rest.
_QUOTED = re.compile(
    r"Skipped [\d,]+ of [\d,]+ rows |These ids |All ids are whole numbers |Took \S+ for padding|0 is only ever "
)
_RETOLD = {
    "Skipped these files": "Some files were skipped, because they lack the columns of the answers.",
    "These files are empty": "Some of the files are empty.",
    "These raters were to be left out": "Some raters were to be left out, but gave no answers.",
    "The condition ": "A condition on the rows leaves out those whose cell is no number or date.",
    "No row ": "A condition on the rows names a value that no row has.",
}
_WITHHELD = (
    "A warning about the files is left off this page, because it may name files or people. "
    "Whoever made the page was shown it."
)


class Cautions:
    """Collects dcomp's warnings by topic. Each still reaches the caller, once and in full."""

    def __init__(self) -> None:
        self._by_topic: dict[str, list[str]] = {}

    def __getitem__(self, topic: str) -> list[str]:
        return list(dict.fromkeys(_for_the_page(topic, each) for each in self._by_topic.get(topic, [])))

    def count(self, topic: str) -> int:
        return len(set(self._by_topic.get(topic, [])))

    @contextlib.contextmanager
    def about(self, topic: str) -> Iterator[None]:
        caught: list[warnings.WarningMessage] = []
        try:
            with warnings.catch_warnings(record=True) as caught:
                # The page's reader needs them even if its author has silenced them.
                warnings.simplefilter("always", DcompWarning)
                yield
        finally:
            for each in caught:
                if issubclass(each.category, DcompWarning):
                    self._add(topic, str(each.message))
                else:
                    warnings.showwarning(each.message, each.category, each.filename, each.lineno)

    def _add(self, topic: str, message: str) -> None:
        if not any(message in messages for messages in self._by_topic.values()):
            warn(message)
        self._by_topic.setdefault(topic, []).append(message)


def _for_the_page(topic: str, message: str) -> str:
    for start, words in _RETOLD.items():
        if message.startswith(start):
            return words
    return _WITHHELD if topic == "reading" and not _QUOTED.match(message) else message
