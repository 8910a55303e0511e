"""Whether a method runs on the collected answers, or on those that a space infers from them."""

import logging
from typing import NamedTuple

from dcomp.errors import InputError

WAYS = ("answers", "space", "auto")


class Way(NamedTuple):
    """The way that a run went, "answers" or "space", and why, as a clause."""

    name: str
    reason: str

    def __str__(self) -> str:
        return f"{'Through a space' if self.name == 'space' else 'By the answers'}: {self.reason}."

    def announce(self) -> None:
        logging.getLogger("dcomp").info("%s", self)


def check_via(via: object) -> str:
    if not isinstance(via, str) or via not in WAYS:
        raise InputError(f"`via=` is one of {', '.join(WAYS)}, not {via!r}.")
    return via
