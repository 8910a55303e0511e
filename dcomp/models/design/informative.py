"""The questions that teach a space most: each item in turn gets the best of some random ones."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.tasks import compute, task
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Codes, frozen
from dcomp.errors import InputError, counted, warn
from dcomp.models.design import tuning
from dcomp.models.design.asked import AskedQuestions, Slots
from dcomp.models.design.information import SHAPES, best_of_random, for_kernels
from dcomp.models.design.questions import Questions, Random, levelled, width
from dcomp.models.space.posterior import Posterior

# For later attempts. Where the best questions have all been asked, a wide search would only find them again.
_MOST_BY_ATTEMPT = (tuning.MOST_CANDIDATES, 50, 5)
_SLOTS_A_TASK = 4096


def candidates_for(posterior: Posterior) -> int:
    """How many random questions compete for each place, by the doubt about the least known dimension.

    A space that barely knows one of its dimensions most likely lacks others. Its very closest calls are then close
    only in its own eyes, and teach less than questions that are chosen with a lighter hand.
    """
    answered = posterior.placed
    blur = np.median(posterior.variances[answered], axis=0)
    doubt = (blur / (blur + posterior.means[answered].var(axis=0))).max(initial=1e-9)
    return int(
        np.clip(tuning.CANDIDATES_IF_UNKNOWN / doubt, tuning.FEWEST_CANDIDATES, tuning.MOST_CANDIDATES)
    )


def informative(posterior: Posterior, items: pd.Index, count: int, asked_before: AskedQuestions) -> Questions:
    if asked_before.kind not in SHAPES:
        raise InputError(
            f"dcomp cannot tell which {asked_before.kind} questions are worth most. Pass `random_share=1`."
        )
    asked_about = posterior.for_items(items)
    # An item that features place is less urgent than one about which nothing is known.
    answers = np.where(asked_about.placed, np.maximum(asked_about.answers, 1), 0)
    focus = _turns(answers, count, width(asked_before.kind), asked_before.random)
    placed = asked_about.placed
    if unreached := int((~placed).sum() - len(np.unique(focus[~placed[focus]]))):
        warn(
            f"The batch is too small for every new item to get a question: {counted(unreached, 'item')} must wait."
        )
    # A new item is placed best by items whose own place is known.
    partners = np.flatnonzero(placed)
    partners = partners if len(partners) >= max(len(items) / 4, 4) else np.arange(len(items))
    shared, n_candidates = (
        Shared((asked_about, partners.astype(np.int32)), "asked-about"),
        candidates_for(posterior),
    )

    def propose(slots: Slots, attempt: int) -> Questions:
        tries = min(n_candidates, _MOST_BY_ATTEMPT[attempt])
        settings = SHAPES[asked_before.kind], tries, int(asked_before.random.integers(2**62))
        parts = [
            task(
                "score-questions", _best, shared.node(), focus[slots[at : at + _SLOTS_A_TASK]], at, *settings
            )
            for at in range(0, len(slots), _SLOTS_A_TASK)
        ]
        return np.concatenate(compute(parts, "Choosing questions"))

    return asked_before.fill(count, propose)


def _turns(answers: NDArray[np.float64], count: int, items_a_question: int, random: Random) -> Codes:
    """The item that each question is about. Items with few answers first catch up, and then all take turns."""
    have = answers / items_a_question
    level = max(tuning.SHARE_OF_USUAL * np.median(have[have > 0]), 1) if have.any() else 1
    behind = np.ceil(np.maximum(level - have, 0))
    first = levelled(have, np.ones(len(have)), int(min(count, behind.sum())), random)
    then = levelled(np.zeros(len(have)), np.ones(len(have)), count - int(first.sum()), random)
    return np.arange(len(have), dtype=np.int32).repeat(first + then)


def _best(
    shared: tuple[Posterior, Codes], focus: Codes, start: int, shape: int, n_candidates: int, seed: int
) -> Questions:
    posterior, partners = shared
    focus, partners = (frozen(each, np.int32) for each in (focus, partners))
    return best_of_random(for_kernels(posterior), shape, focus, partners, n_candidates, seed, start)
