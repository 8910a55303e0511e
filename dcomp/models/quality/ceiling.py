"""The noise ceiling: how well the votes on a repeated question predict each other."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def majorities(question: NDArray[np.intp], votes: Floats) -> tuple[Floats, Floats]:
    """For each question, how many of its votes the majority of the other votes predicts, and that of all votes.

    Each entry is one distinct answer to a question, and questions are numbered from 0. Without one of its own
    votes, an answer can only win if it had the most. It then ties with any answers that had one vote less.
    """
    most = np.zeros(question.max(initial=-1) + 1)
    np.maximum.at(most, question, votes)
    leaders, runners_up = (np.bincount(question, votes == most[question] - behind) for behind in (0, 1))
    return np.where(leaders == 1, most / (1 + runners_up), 0.0), most
