"""What every oracle offers."""

import abc
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.errors import InputError

if TYPE_CHECKING:
    from dcomp.data.table.comparisons import Comparisons

CodeArray = NDArray[np.integer]


@plain_numbers
class Oracle(abc.ABC):
    """Answers comparisons on demand. `items` holds the ids in sorted order; a code is a position there."""

    items: pd.Index

    @abc.abstractmethod
    def compare(
        self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray
    ) -> NDArray[np.int8]:
        """For arrays of codes: +1 where the first pair is nearer, -1 where it is farther, else 0."""

    def sample(
        self,
        kind: str = "triplet",
        n_questions: int | None = None,
        *,
        share: float | None = None,
        flip: float = 0.0,
        repeats: int = 1,
        random_state: int | None = 0,
        npartitions: int | None = None,
    ) -> "Comparisons":
        """A lazy table of simulated answers to random questions.

        Args:
            kind: the kind of question to ask.
            n_questions: how many to ask. None comes up twice until all have been asked.
            share: instead of a number, this share of all possible questions.
            flip: the chance that an answer is replaced by a wrong one.
            repeats: how many times each question is answered, with independent flips.
            random_state: the seed. The rows do not depend on `npartitions`.

        A question with no strict answer, because of a tie, gives no row.
        """
        from dcomp.data.oracles.sampling import sample_table

        return sample_table(
            self._in_tasks, kind, n_questions, share, flip, repeats, random_state, npartitions
        )

    @property
    def _in_tasks(self) -> "Oracle":
        """What answers in its place on a worker, which may be quicker to send."""
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self.items):,} items>"


class MetricOracle(Oracle):
    """An oracle that knows the distances behind its answers."""

    @abc.abstractmethod
    def distances(self, rows: CodeArray, columns: CodeArray) -> NDArray[np.float64]:
        """A new matrix of the distances between two arrays of codes."""

    @abc.abstractmethod
    def _paired(self, first: CodeArray, second: CodeArray) -> NDArray[np.float64]:
        """The distance between `first[i]` and `second[i]`, for each i."""

    @abc.abstractmethod
    def _check_new(self, new: object) -> tuple[pd.Index, NDArray[np.float64]]:
        """The ids of items from outside the set, and one row that describes each."""

    @abc.abstractmethod
    def _distances_from(self, new: NDArray[np.float64]) -> NDArray[np.float64]:
        """The distances from some of those rows to every item."""

    def compare(
        self, near1: CodeArray, near2: CodeArray, far1: CodeArray, far2: CodeArray
    ) -> NDArray[np.int8]:
        near1, near2, far1, far2 = np.broadcast_arrays(near1, near2, far1, far2)
        near, far = self._paired(near1.ravel(), near2.ravel()), self._paired(far1.ravel(), far2.ravel())
        return ((near < far).view(np.int8) - (near > far).view(np.int8)).reshape(near1.shape)


def as_matrix(values: object, what: str) -> tuple[pd.Index | None, NDArray[np.float64]]:
    """The row labels of a dataframe, if it is one, and its numbers."""
    try:
        matrix = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a table of numbers: {error}.") from error
    return values.index if isinstance(values, pd.DataFrame | pd.Series) else None, matrix


def refuse_cells(bad: NDArray[np.bool_], matrix: NDArray[np.float64], what: str) -> None:
    if bad.any():
        row, column = np.unravel_index(bad.argmax(), bad.shape)
        value = "NaN" if np.isnan(matrix[row, column]) else matrix[row, column]
        raise InputError(
            f"The {what} hold {value} in row {row + 1:,}, column {column + 1:,} "
            f"({bad.sum():,} such cells in all). Fill them in, or leave those items out."
        )
