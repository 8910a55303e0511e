"""The report on preferences: a verdict, the scale, where it does not fit, and the raters. It needs no script."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from dcomp.base.runtime.tasks import compute
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.groups import find_groups
from dcomp.data.table.kinds import RATER
from dcomp.data.table.provenance import provenance
from dcomp.data.table.purposes import lacks_random_share
from dcomp.errors import InputError, warn
from dcomp.fronts.plot.pictures import Pictures
from dcomp.fronts.reporting.album import album
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.numbering import key_of, labels_by, rater_labels
from dcomp.fronts.reporting.rendering import template
from dcomp.fronts.reporting.request import Request
from dcomp.models.evaluation.description import describe
from dcomp.models.evidence.facts import Evidence
from dcomp.models.raters.front import rater_quality
from dcomp.models.scales.cautions import cautions as cautions_on
from dcomp.models.scales.cautions import summary
from dcomp.models.scales.fitting import Settings, fit_scale
from dcomp.models.scales.model import ScaleModel

MOST_SCORES, MOST_RATERS, MOST_MISFITS = 5000, 500, 50
_MOST_PICTURES, _PICTURE_BYTES = 500, 5_000_000


def scale_page(
    evidence: Evidence,
    request: Request,
    title: str,
    pictures: Pictures | None,
    cautions: Cautions,
    spell: Callable[[str], str],
) -> tuple[str, pd.Series]:
    """The page, and the id behind each of its labels."""
    given = [name for name in ("tree", "coordinates", "space", "via") if getattr(request, name) is not None]
    if given or evidence.given_space is not None:
        raise InputError(
            f"The report on preferences shows their scale. Leave out `{next(iter(given), 'space')}=`."
        )
    table, model = evidence.table, fit_scale(evidence.answers, Settings(by=request.by))
    with cautions.about("raters"):
        raters = rater_quality(table) if RATER in table.carried else None
    labels: dict[object, str] = {}
    values: dict[object, str] = {}
    if raters is not None and not request.name_raters:
        labels = rater_labels(raters)
        raters = raters.loc[list(labels)].rename(index=labels)
        if model.entries.by:
            values = {} if model.entries.by == (RATER,) else _personal_values(table, model)
            model = _relabelled(model, labels if model.entries.by == (RATER,) else values)
    with cautions.about("verdict"):
        description = describe(evidence)
        for caution in cautions_on(model, is_fair=not lacks_random_share(table)):
            warn(caution)

    scores = model.table.query("answers > 0")
    if model.entries.by:  # The order of the groups must not give their ids away.
        scores = scores.iloc[np.argsort(scores.index.get_level_values(0).astype(str), kind="stable")]
    shown, addresses = scores.head(MOST_SCORES), {}
    if pictures is not None:
        with cautions.about("pictures"):
            ids = list(shown.index.get_level_values("item").unique()[:_MOST_PICTURES])
            addresses = dict(zip(ids, album(pictures, ids, 0, _PICTURE_BYTES).addresses, strict=False))
    page = template("scale_page", spell).render(
        title=title,
        made_by=provenance(table, options={"by": request.by}),
        signal=model.signal,
        fits=not model.misfit.is_found,
        points=summary(model),
        description=description,
        cautions=cautions,
        scores=_with_bars(shown).reset_index(names=["group"] * len(model.entries.by) + ["item"]),
        names=None if request.names is None else dict(zip(table.items, request.names, strict=True)),
        n_scores=len(scores),
        by=request.by,
        pictures=addresses,
        misfits=model.misfits.head(MOST_MISFITS),
        n_misfits=len(model.misfits),
        raters=raters,
        most_raters=MOST_RATERS,
        raters_are_numbered=bool(labels),
    )
    return page, pd.concat([key_of(labels), key_of(values)]) if values else key_of(labels)


def _with_bars(scores: pd.DataFrame) -> pd.DataFrame:
    """Where each score and its interval lie, in percent of the width. An open end reaches the edge."""
    values = scores[["score", "low", "high"]].to_numpy()
    least, most = values[np.isfinite(values)].min(), values[np.isfinite(values)].max()
    places = np.clip(3 + 94 * (values - least) / (most - least or 1), 0, 100)
    return scores.assign(at=places[:, 0], start=places[:, 1], width=places[:, 2] - places[:, 1])


def _personal_values(table: Comparisons, model: ScaleModel) -> dict[object, str]:
    """A value that only one rater has, such as an address or a session, stands for that person."""
    pairs = compute(find_groups(table, [*model.entries.by, RATER]), "Listing groups")
    raters = pairs.named(np.arange(len(pairs)))[0].value_counts()
    figures = model.table.groupby(level=0)[["answers", "score"]].max()
    return labels_by("Value", figures[figures.index.isin(raters.index[raters == 1])])


def _relabelled(model: ScaleModel, labels: dict[object, str]) -> ScaleModel:
    by_text = {str(value): label for value, label in labels.items()}
    groups = [(by_text.get(str(value), value),) for (value,) in model.entries.groups]
    return replace(model, entries=replace(model.entries, groups=groups))
