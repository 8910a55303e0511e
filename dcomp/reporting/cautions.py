"""The warnings that were given while a report was made, by the part of the page that they concern."""

import contextlib
import warnings
from collections.abc import Iterator

from dcomp.errors import DcompWarning, warn


class Cautions:
    """Collects dcomp's warnings by topic. Each still reaches the caller, once."""

    def __init__(self) -> None:
        self._by_topic: dict[str, list[str]] = {}

    def __getitem__(self, topic: str) -> list[str]:
        return self._by_topic.get(topic, [])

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
        if message not in self[topic]:
            self._by_topic.setdefault(topic, []).append(message)
