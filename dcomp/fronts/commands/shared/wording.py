"""Finding the Python arguments that a message names, so that a command or a job can say them its own way.

A message names them in backticks: `skip_bad=True`, `columns=`, `kind="triplet", choice="key"`, or a whole
`dcomp.read("answers.csv", kind="triplet")`. The text is parsed, and never run.
"""

import ast
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from dcomp.data.table.selection.conditions import parse_conditions

# Where the estimators follow scikit-learn, commands and job files use a shorter word.
OPTION_NAMES = {
    "early_stopping_rounds": "early_stopping",
    "n_clusters": "clusters",
    "n_components": "dim",
    "n_init": "starts",
    "n_landmarks": "landmarks",
    "n_permutations": "permutations",
    "n_questions": "questions",
    "n_references": "references",
    "n_resamples": "resamples",
    "n_rounds": "rounds",
    "random_state": "seed",
    "version": "store_version",
    "wait_for": "wait_for_workers",
}

_IN_BACKTICKS = re.compile(r"`((?:dcomp\.read\(|\w+=)[^`\n]*)`")
_NO_VALUE = re.compile(r"(\w+)=")


class Mention(NamedTuple):
    """The arguments in one pair of backticks, by their options' names. One with no value has `...`.

    Conditions are texts, such as "phase=main". `is_call` tells that they are those of a whole call of `dcomp.read`.
    """

    options: dict[str, Any]
    is_call: bool = False


def reword(message: str, spell: Callable[[Mention], str | None]) -> str:
    """The message with each mention as `spell` gives it. Where that is None, the Python stays."""

    def replace(found: re.Match[str]) -> str:
        mention = _parse(found[1])
        return (mention and spell(mention)) or found[0]

    return _IN_BACKTICKS.sub(replace, message)


def _parse(text: str) -> Mention | None:
    is_call = text.startswith("dcomp.read(")
    if _NO_VALUE.fullmatch(text):
        text += "..."
    try:
        call = ast.parse(text if is_call else f"call({text})", mode="eval").body
        if not isinstance(call, ast.Call) or (call.args and not is_call):
            return None
        values = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
        if values.get("where") not in (None, ...):
            values["where"] = list(map(str, parse_conditions(values["where"])))
    # A cell that a message quotes can hold backticks too, around anything.
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return None
    return Mention({OPTION_NAMES.get(name, name): value for name, value in values.items()}, is_call)
