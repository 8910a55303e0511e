"""Questions that connect the parts of a space, which knows nothing of how its parts lie to each other."""

import numpy as np

from dcomp.models.design import tuning
from dcomp.models.design.asked import AskedQuestions, Slots
from dcomp.models.design.questions import Questions, is_sound, width
from dcomp.models.space.posterior import Posterior


def connecting(posterior: Posterior, most: int, asked_before: AskedQuestions) -> Questions:
    """Each sets an item of a smaller part against one of the largest. The parts take turns, and so do their items.

    `posterior` has the codes of the study. They are drawn at random, since it cannot tell which are close calls.
    """
    placed, random = np.flatnonzero(posterior.placed), asked_before.random
    parts = posterior.parts[placed]
    sizes = np.bincount(parts, minlength=1)
    largest, others = placed[parts == sizes.argmax()], random.permutation(placed[parts != sizes.argmax()])
    others = others[np.argsort(posterior.parts[others], kind="stable")]
    own = posterior.parts[others]
    ranks = np.arange(len(others)) - np.searchsorted(own, own)
    turns = ranks[:, None] + sizes[own, None] * np.arange(tuning.CONNECTING_AN_ITEM)
    wanted = turns < tuning.CONNECTING_A_PART
    focus = others[np.nonzero(wanted)[0]][np.argsort(turns[wanted], kind="stable")][:most]

    def propose(slots: Slots, attempt: int) -> Questions:
        questions, rows = np.empty((len(slots), width(asked_before.kind)), np.int32), np.arange(len(slots))
        while len(rows):
            drawn = random.integers(len(posterior.items), size=(len(rows), questions.shape[1]))
            drawn[:, 0], drawn[:, 1] = focus[slots[rows]], random.choice(largest, len(rows))
            questions[rows] = random.permuted(drawn, axis=1)
            rows = rows[~is_sound(questions[rows], asked_before.kind)]
        return questions

    return asked_before.fill(len(focus), propose)
