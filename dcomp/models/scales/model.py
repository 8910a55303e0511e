"""A fitted scale, the tables that follow from it, and its file. See docs/model-format.md."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dcomp.base.runtime.arrays import Doubles
from dcomp.base.statistics.intervals import Z
from dcomp.base.storage.array_files import ArrayFile, Arrays, Header, Pieces, archive_pieces, parse_archive
from dcomp.base.storage.files import Url
from dcomp.data.table.block import Codes, frozen
from dcomp.data.table.provenance import Provenance
from dcomp.models.evidence.signal import Signal
from dcomp.models.scales import tuning
from dcomp.models.scales.checks import Misfit
from dcomp.models.scales.covariance import MOST_EXACT_ITEMS, Covariance
from dcomp.models.scales.entries import Entries
from dcomp.models.scales.kernels import Parameters

SCALE = ArrayFile("scale", 1, "dcomp scale or Scale.save", "fit anew")
RATER_FIGURES = ANSWERS, LAPSE, TIE_SHARE, TIE_ODDS = range(4)


@dataclass(frozen=True)
class ScaleModel:
    """All that was fitted. Arrays by item have a row for each of the `entries`.

    Attributes:
        open_ends: two rows, which mark the scores that no answer bounds from below, and from above.
        by_rater: the `RATER_FIGURES` of each of the `raters`, and last those for anyone else. They serve prediction.
        guesses: the share of each rater's answers that the fit took for guesses.
        bias: for the side shown first, or None if it was not fitted.
        prior: the precision of the scores' prior.
        log_loss: on the held-out answers of the `signal`, ties included.
    """

    of_levels: bool
    entries: Entries
    scores: Doubles
    covariance: Covariance
    answers: Doubles
    parts: Codes
    open_ends: NDArray[np.bool_]
    raters: pd.Index
    by_rater: Doubles
    guesses: Doubles
    bias: float | None
    prior: float
    signal: Signal
    log_loss: float | None
    misfit: Misfit
    provenance: Provenance | None = None

    @cached_property
    def parameters(self) -> Parameters:
        """For predicting, which needs only the mean of a rater's lapse rate."""
        odds, shares, lapses = self.by_rater.T[[TIE_ODDS, TIE_SHARE, LAPSE]]
        arrays = self.scores, odds, shares, np.zeros(1), np.zeros(1), np.ones((1, 1)), lapses
        scores, *others = (frozen(each, np.float64) for each in arrays)
        return Parameters(scores, self.bias or 0.0, *others)

    @property
    def has_ties(self) -> bool:
        return bool(self.by_rater[-1, TIE_ODDS])

    @cached_property
    def ends(self) -> Doubles:
        """Two rows: the low and the high end of each score's interval."""
        return _ends(self.scores, self.covariance.centres, self.covariance.variances, self.open_ends)

    def differences(self, one: NDArray[np.integer], two: NDArray[np.integer]) -> tuple[Doubles, Doubles]:
        """Scores minus other scores, and the two ends of their intervals. Across parts nothing is known."""
        gaps, centres = (each[one] - each[two] for each in (self.scores, self.covariance.centres))
        open_ends = (self.open_ends[:, one] | self.open_ends[::-1, two]) & (one != two)
        apart = self.parts[one] != self.parts[two]
        ends = _ends(gaps, centres, self.covariance.of_differences(one, two), open_ends | apart)
        return np.where(apart, np.nan, gaps), ends

    @cached_property
    def table(self) -> pd.DataFrame:
        """Preferences are listed by rank, and levels in their order."""
        # Scores that differ by rounding alone share their rank. An end that meets its score is rounded with it.
        scores, low, high = np.round([self.scores, *self.ends], 9) + 0.0
        is_ranked = self.answers > 0
        by_part = pd.Series(scores).groupby(self.parts)
        rank = by_part.rank(method="min", ascending=False).to_numpy(np.int64)
        above, below = self._surely_apart()
        ranks = {
            "rank": rank,
            "rank_low": np.minimum(1 + above, rank),
            "rank_high": np.maximum(np.bincount(self.parts)[self.parts] - below, rank),
        }
        columns: dict[str, Any] = {"score": scores, "low": low, "high": high}
        columns |= {name: pd.arrays.IntegerArray(values, ~is_ranked) for name, values in ranks.items()}
        columns["answers"] = np.rint(self.answers).astype(np.int64)
        if self.parts_in_group[is_ranked].any():
            columns["part"] = pd.arrays.IntegerArray(self.parts_in_group, ~is_ranked)
        frame = pd.DataFrame(columns, self.entries.index)
        return (
            frame if self.of_levels else frame.iloc[np.lexsort([rank, self.parts, self.entries.group_codes])]
        )

    @property
    def misfits(self) -> pd.DataFrame:
        index, codes = self.entries.index.to_frame(index=False), self.misfit.codes
        roles = ("level1", "level2", "other1", "other2") if self.of_levels else ("item", "other")
        frame = index.iloc[codes[:, 0], :-1].reset_index(drop=True)
        for role, column in zip(roles, codes.T, strict=True):
            frame[role] = index.iloc[column, -1].to_numpy()
        votes, share, expected = self.misfit.figures.T
        return frame.assign(answers=votes.astype(np.int64), share=share, expected=expected)

    @cached_property
    def parts_in_group(self) -> NDArray[np.int64]:
        """The parts, numbered from 0 for the largest within each group."""
        if self.entries.keys is None:
            return self.parts.astype(np.int64)
        ranks = pd.Series(self.parts).groupby(self.entries.group_codes).rank(method="dense")
        return np.asarray(ranks.to_numpy(np.int64) - 1)

    def _surely_apart(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For each item, how many of its part are surely above it, and surely below.

        Among few items, the interval of each difference decides. Among many, two intervals must not overlap.
        """
        if len(self.scores) <= MOST_EXACT_ITEMS:
            factors, centres = self.covariance.factors.astype(float), self.covariance.centres
            variances = self.covariance.variances
            errors = np.sqrt(np.maximum(variances[:, None] + variances - 2 * factors @ factors.T, 0))
            beats = (centres[:, None] - centres > Z * errors) & (self.parts[:, None] == self.parts)
            beats &= ~self.open_ends[0][:, None] & ~self.open_ends[1]
            return beats.sum(axis=0), beats.sum(axis=1)
        # All ends in one order, part by part, with low ends before equal high ones.
        size, sizes = len(self.scores), np.bincount(self.parts)
        order = np.lexsort([self.ends.ravel(), np.tile(self.parts, 2).astype(float)])
        lows_before, highs_before = np.empty((2, 2 * size), np.int64)
        lows_before[order], highs_before[order] = np.cumsum(order < size), np.cumsum(order >= size)
        until = np.cumsum(sizes)[self.parts]
        return until - lows_before[size:], highs_before[:size] - (until - sizes[self.parts])


def _ends(values: Doubles, centres: Doubles, variances: Doubles, open_ends: NDArray[np.bool_]) -> Doubles:
    errors = np.sqrt(variances)
    reach = np.where(open_ends | (errors > tuning.LARGEST_ERROR), np.inf, Z * errors)
    return np.array([np.minimum(centres - reach[0], values), np.maximum(centres + reach[1], values)])


def model_pieces(model: ScaleModel, settings: dict[str, Any]) -> Pieces:
    entries, covariance = model.entries, model.covariance
    header = {
        "settings": settings,
        "provenance": model.provenance,
        **{name: getattr(model, name) for name in ("of_levels", "bias", "prior", "log_loss")},
        "items": entries.items.tolist(),
        "by": entries.by,
        "groups": entries.groups,
        "raters": model.raters.tolist(),
        "bias_error": covariance.bias_error,
        "signal": model.signal._asdict(),
        "misfit": model.misfit.spread,
    }
    arrays = {
        **{name: getattr(model, name) for name in ("scores", "answers", "parts", "by_rater", "guesses")},
        **{name: getattr(covariance, name) for name in ("centres", "own", "factors")},
        "open_ends": model.open_ends.astype(np.int32),
        "keys": np.zeros(0, np.uint64) if entries.keys is None else entries.keys.astype(np.uint64),
        "misfit_codes": model.misfit.codes,
        "misfit_figures": model.misfit.figures,
    }
    return archive_pieces(SCALE, header, arrays)


def parse_model(content: bytes, url: Url) -> tuple[ScaleModel, dict[str, Any]]:
    """The model, and the settings that it was fitted with."""
    return parse_archive(SCALE, _built, content, url)


def _built(header: Header, arrays: Arrays) -> tuple[ScaleModel, dict[str, Any]]:
    keys = arrays["keys"].astype(np.int64) if header["by"] else None
    entries = Entries(
        pd.Index(header["items"]), tuple(header["by"]), list(map(tuple, header["groups"])), keys
    )
    by_item = [arrays[name] for name in ("scores", "answers", "parts", "centres", "own", "factors")]
    if any(len(each) != len(entries) for each in (*by_item, arrays["open_ends"].T)):
        raise ValueError("its arrays are not those of its items")
    by_rater, n_raters = arrays["by_rater"], len(header["raters"])
    guesses = arrays.get("guesses", by_rater[:-1, LAPSE])
    if (by_rater.shape, guesses.shape) != ((n_raters + 1, len(RATER_FIGURES)), (n_raters,)):
        raise ValueError("its arrays are not those of its raters")
    model = ScaleModel(
        entries=entries,
        covariance=Covariance(arrays["centres"], arrays["own"], arrays["factors"], header["bias_error"]),
        open_ends=arrays["open_ends"].astype(bool),
        raters=pd.Index(header["raters"]),
        guesses=guesses,
        signal=Signal(**header["signal"]),
        misfit=Misfit(header["misfit"], arrays["misfit_codes"], arrays["misfit_figures"]),
        of_levels=bool(header["of_levels"]),
        bias=None if header["bias"] is None else float(header["bias"]),
        prior=float(header["prior"]),
        provenance=header.get("provenance"),
        log_loss=header["log_loss"],
        **{name: arrays[name] for name in ("scores", "answers", "parts", "by_rater")},
    )
    return model, dict(header["settings"])
