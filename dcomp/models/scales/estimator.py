"""`dcomp.Scale`."""

import math
from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from dcomp.base.arguments import plain_numbers
from dcomp.base.runtime.hashing import seed_from
from dcomp.base.statistics.intervals import Estimate
from dcomp.base.storage.array_files import write_pieces
from dcomp.base.storage.files import StorageOptions, Url
from dcomp.base.storage.shared import Shared
from dcomp.data.table.block import Block
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import RATER
from dcomp.data.table.operations.exports import lazy_rows, row_index
from dcomp.data.table.provenance import provenance
from dcomp.data.table.purposes import lacks_random_share
from dcomp.errors import InputError, check_type, warn
from dcomp.migrations import AsFile, Pickled
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.scales.cautions import cautions
from dcomp.models.scales.fitting import Settings, as_scaled, fit_scale
from dcomp.models.scales.model import ANSWERS, SCALE, ScaleModel, model_pieces, parse_model
from dcomp.models.scales.prediction import Predictor

if TYPE_CHECKING:
    import dask.dataframe as dd

_PROBABILITY = "probability"


@plain_numbers
class Scale(Pickled, BaseEstimator):  # type: ignore[misc]
    """One number for each item, with intervals: from preferences, or from triplets or quadruplets of ordered levels.

    For preferences it is Bradley and Terry's model. The scores' mean is 0, and a difference of two is the log-odds
    that a careful rater who picks a winner picks the first. For levels it is the difference scale of Maloney and
    Yang (2003). The lowest level is 0, and the unit is the standard deviation of one judgement, as in R's MLDS.

    Args:
        order: the levels from the lowest to the highest. It is needed unless their ids are numbers.
        by: one or more carried columns. Each group gets a scale of its own.
        ties: give ties a probability (Davidson, 1970). Without it, a tie is half a win for each item.
        side_bias: allow for a liking for the side shown first, where the table tells the sides.
        lapses: allow for each rater's share of guesses, where the table names raters. A rater who is consistent,
            but has another view, counts in full.
        prior_weight: the precision of a normal prior on the scores, or 0 for none. By default it is learnt for
            preferences, and levels have none.
        random_state: the seed, which picks the held-out answers.

    Attributes:
        scores_: by item: `score` with its 95% interval from `low` to `high`, `rank` from 1 for the highest with
            `rank_low` and `rank_high`, and `answers`. An end that no answer bounds is infinite. If no answer links
            some items to the others, `part` numbers the linked sets, each of which has its own zero and ranks.
        held_out_: the `accuracy` on held-out answers that are no ties, with its interval, and their `log_loss`.
            `verdict` is "yes" if the scale beats guessing, "no" if a useful signal is ruled out, or "unclear".
        found_signal_: whether that verdict is "yes".
        raters_: each rater's `answers` and `lapse` rate, or None if the table names no raters.
        side_bias_: what being shown first adds to a score, as (value, low, high), or None if it was not fitted.
        misfits_: the questions whose answers depart from the scale by more than chance, the worst first.
        prior_weight_: the prior's precision that was used.
    """

    _public_name = "dcomp:Scale"
    _as_file = AsFile(
        "_fitted", "scale file", lambda model: model_pieces(model, {}), lambda *file: parse_model(*file)[0]
    )

    def __init__(
        self,
        *,
        order: Sequence[Any] | pd.Index | None = None,
        by: str | Sequence[str] | None = None,
        ties: bool = True,
        side_bias: bool = True,
        lapses: bool = True,
        prior_weight: float | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.order, self.by, self.prior_weight, self.random_state = order, by, prior_weight, random_state
        self.ties, self.side_bias, self.lapses = ties, side_bias, lapses

    def fit(self, answers: Comparisons | Evidence) -> Self:
        """Fit the scale. It warns if the answers are noise, run in circles, or leave some items unlinked."""
        evidence = evidence_of(answers, None, "a table from dcomp.read or Comparisons.from_frame")
        table, settings = evidence.answers, self._settings()
        model = fit_scale(table, settings)
        self._fitted = replace(model, provenance=provenance(evidence.table, seed=settings.random_state))
        for caution in cautions(self._fitted, is_fair=not lacks_random_share(table)):
            warn(caution)
        return self

    def predict_proba(self, answers: Comparisons) -> "dd.Series":
        """The probability that each row's winner is preferred, as a lazy Dask Series in the rows' order.

        A tie counts as half a win, so the two items' probabilities add up to 1. For levels, it is the probability of
        the row's answer. Sides and known raters are allowed for. Items that the scale does not link get NaN.
        """
        check_type(answers, Comparisons, "a table of comparisons")
        predictor, table = Predictor.of(self._model, answers), self._model.entries.coded(as_scaled(answers))
        meta, shared = pd.Series(name=_PROBABILITY, dtype=float), Shared(predictor, "predictor").node()
        series: dd.Series = lazy_rows(
            table, "predict-answers", _probabilities, shared, meta=meta, carried=predictor.carried
        )
        return series

    def differences(self, pairs: Sequence[tuple[Any, Any]]) -> pd.DataFrame:
        """For each (item, other), the first score minus the second, with its 95% interval.

        Unlike a score's interval, this does not depend on where the zero lies. With `by`, name an item as in the
        index of `scores_`, such as ("kitchen", "jpeg").
        """
        pairs = list(pairs.itertuples(index=False) if isinstance(pairs, pd.DataFrame) else pairs)
        if any(isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2 for pair in pairs):
            raise InputError('Give a list of pairs, such as [("a", "b"), ("a", "c")].')
        entries = self._model.entries
        one, two = (entries.positions([pair[at] for pair in pairs]) for at in (0, 1))
        gaps, (low, high) = self._model.differences(one, two)
        names = entries.index.to_flat_index()
        return pd.DataFrame(
            {"item": names[one], "other": names[two], "difference": gaps, "low": low, "high": high}
        )

    def save(self, url: Url, *, storage_options: StorageOptions = None) -> None:
        """Write the scale to a path or URL, whole or not at all."""
        model = self._model
        settings = self._settings()._replace(by=model.entries.by or None)
        if self.order is not None:
            settings = settings._replace(order=model.entries.items.tolist())
        write_pieces(model_pieces(model, settings._asdict()), url, storage_options)

    @classmethod
    def load(cls, url: Url, *, storage_options: StorageOptions = None) -> Self:
        """Read a scale that `save` or `dcomp scale` wrote. No code in the file is run."""
        model, settings = parse_model(SCALE.read(url, storage_options), url)
        scale = cls(**{name: settings[name] for name in Settings._fields if name in settings})
        scale._fitted = model
        return scale

    @property
    def scores_(self) -> pd.DataFrame:
        return self._model.table.copy()

    @property
    def held_out_(self) -> dict[str, Any]:
        signal = self._model.signal
        figures = {
            name: getattr(signal, name) for name in ("accuracy", "accuracy_low", "accuracy_high", "chance")
        }
        figures |= {"log_loss": self._model.log_loss, "chance_log_loss": math.log(2)}
        known = {name: math.nan if value is None else value for name, value in figures.items()}
        return known | {"answers": signal.held_out, "verdict": signal.verdict}

    @property
    def found_signal_(self) -> bool:
        return self._model.signal.verdict == "yes"

    @property
    def raters_(self) -> pd.DataFrame | None:
        if not len((model := self._model).raters):
            return None
        answers = np.rint(model.by_rater[:-1, ANSWERS]).astype(np.int64)
        return pd.DataFrame({"answers": answers, "lapse": model.guesses}, model.raters.rename(RATER))

    @property
    def side_bias_(self) -> Estimate | None:
        model = self._model
        return None if model.bias is None else Estimate.normal(model.bias, model.covariance.bias_error)

    @property
    def misfits_(self) -> pd.DataFrame:
        return self._model.misfits

    @property
    def prior_weight_(self) -> float:
        return self._model.prior

    def __sklearn_is_fitted__(self) -> bool:
        return "_fitted" in vars(self)

    @property
    def _model(self) -> ScaleModel:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This Scale is not fitted yet. Call `fit`, or read one with `Scale.load`.")
        return self._fitted

    def _settings(self) -> Settings:
        weight = self.prior_weight
        if weight is not None and not (isinstance(weight, Real) and 0 <= weight < math.inf):
            raise InputError(f"`prior_weight=` must be a number from 0 up, or None, not {weight!r}.")
        switches = bool(self.ties), bool(self.side_bias), bool(self.lapses)
        weight = None if weight is None else float(weight)
        return Settings(self.order, self.by, *switches, weight, seed_from(self.random_state))


def model_of(scale: Scale) -> ScaleModel:
    return scale._model


def _probabilities(number: int, block: Block, predictor: Predictor) -> pd.Series:
    return pd.Series(predictor.probabilities(block), row_index(number, block), name=_PROBABILITY)
