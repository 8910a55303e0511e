"""Fitting a similarity space, and using its file: similar items, and the places of new ones."""

import json
import posixpath
from collections.abc import Sequence
from typing import Any

import pandas as pd

from dcomp.data.io.input_file import FORMATS
from dcomp.data.io.options import ReadOptions
from dcomp.data.io.readers.features import read_features
from dcomp.data.io.readers.item_files import read_items
from dcomp.data.io.writers import write_frame
from dcomp.data.table.kinds import RATER, fold
from dcomp.data.table.repeats import warn_of_repeats
from dcomp.errors import InputError, name_some, warn
from dcomp.fronts.workflows.answers import SPACE_SUFFIX, AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.models.space.estimator import Space, with_new_items
from dcomp.models.space.features import all_items


def fit(
    source: AnswerSource,
    *,
    out: str,
    features: Sequence[str] = (),
    dim: int | str | None = None,
    nonnegative: bool = False,
    similarity: str | None = None,
    prior_weight: float | None = None,
    by: str | None = None,
    warm_start: str | None = None,
    checkpoint: str | None = None,
    seed: int | None = None,
) -> Space:
    """Fit a space, and write it to `out`. `dim` is a number or "auto".

    Settings that are not given are those of the `warm_start` space, if there is one. It may be `out` itself.
    """
    storage_options = source.storage_options
    if out == "-" or posixpath.splitext(out.lower())[1] in FORMATS:
        raise InputError(
            f"A space is no table. Give it a name that ends in {SPACE_SUFFIX}, not {out}. "
            "dcomp export then writes its coordinates."
        )
    check_outputs(reads=[*source.urls, *features], files=[out, checkpoint], storage_options=storage_options)
    space = Space()
    if warm_start:
        space = Space.load(warm_start, storage_options=storage_options).set_params(warm_start=True)
    given = {"similarity": similarity, "prior_weight": prior_weight, "random_state": seed}
    space.set_params(**{name: value for name, value in given.items() if value is not None})
    if nonnegative:
        space.set_params(nonnegative=True)
    if dim is not None:
        space.set_params(n_components=_dimensions(dim))

    if (column := by or space.by) is not None:
        source, space.by = carrying_by(source, str(column))

    answers = source.open_table()
    known = all_items([answers.items, space.items]) if warm_start else answers.items
    tables = read_all_features(features, known, source.side_options)
    warn_of_repeats(answers)
    space.fit(answers, tables, checkpoint=checkpoint, storage_options=storage_options)
    space.save(out, storage_options=storage_options)
    return space


def carrying_by(source: AnswerSource, by: str) -> tuple[AnswerSource, str]:
    """The source, read so that it carries the column `by`, and that column's name in the table."""
    if fold(by) in (RATER, fold(str(source.options.rater))):
        return source, RATER
    return source.carrying([by]), by


def similar(
    space: str,
    reading: ReadOptions,
    *,
    out: str,
    items: str | None = None,
    top: int = 10,
    min_answers: int | None = None,
) -> pd.DataFrame:
    """Write the `top` most similar items of each item in the file `items`, or of every item."""
    storage_options = reading.storage_options
    check_outputs(reads=[space, items], tables=[out], storage_options=storage_options)
    model = Space.load(space, storage_options=storage_options)
    wanted = None
    if items:
        wanted = read_items(
            items, known=model.items, encoding=reading.encoding, storage_options=storage_options
        )
    found = model.similar(wanted, top, min_answers=min_answers)
    write_frame(found, out, id_columns=("item", "neighbor"), storage_options=storage_options)
    return found


def place(space: str, source: AnswerSource, *, out: str, features: Sequence[str] = ()) -> pd.Index:
    """Place new items by the answers at `source`, if it has URLs, and by their features. Returns those items.

    `out` gets their coordinates. If it is named as a space, it gets the whole space with them in it.
    """
    storage_options, as_space = source.storage_options, out.lower().endswith(SPACE_SUFFIX)
    if as_space:
        check_outputs(reads=[*source.urls, *features], files=[out], storage_options=storage_options)
    else:
        check_outputs(reads=[space, *source.urls, *features], tables=[out], storage_options=storage_options)
    model = Space.load(space, storage_options=storage_options)
    answers = source.open_table() if source.urls else None
    known = model.items if answers is None else all_items([model.items, answers.items])
    extended, new = with_new_items(model, answers, read_all_features(features, known, source.side_options))
    if not len(new):
        raise InputError(
            f"There is no new item: {space} was fitted to answers about all of these. To learn from more answers, "
            "run dcomp fit with `warm_start=`."
        )
    if not model.found_signal_:
        warn(f"{space} found nothing in its answers, so it has no place for any item.")
    elif not features and len(rare := new[~extended.well_answered_[new].to_numpy()]):
        warn(f"These items have few answers, which leaves them near the centre: {name_some(rare)}.")
    if as_space:
        extended.save(out, storage_options=storage_options)
    else:
        write_frame(extended.embedding_.loc[new].rename_axis("item"), out, storage_options=storage_options)
    return new


def dimension_table(space: Space, top: int = 10) -> pd.DataFrame:
    """The `top` items of each dimension, beside its share of the variance and, if non-negative, its stability."""
    return space.dimensions_.reset_index().merge(space.top_items(top), on="dimension")


def space_facts(space: Space) -> dict[str, Any]:
    """What a fit chose and how well it predicts, as plain values for JSON."""
    return {
        "items": len(space.items),
        "found_signal": bool(space.found_signal_),
        "dimensions": int(space.n_components_),
        "nonnegative": bool(space.nonnegative),
        "similarity": space.similarity_,
        "prior_weight": float(space.prior_weight_),
        "lapse": float(space.lapse_),
        "held_out": json.loads(pd.Series(space.held_out_, dtype=object).to_json()),
    } | ({} if space.by is None else {"by": space.by})


def _dimensions(dim: int | str) -> int | None:
    if dim == "auto":
        return None
    if not str(dim).isdecimal():
        raise InputError(f'`dim=` takes a whole number or "auto", not "{dim}".')
    return int(dim)


def read_all_features(
    urls: Sequence[str], known: pd.Index, options: ReadOptions
) -> dict[str, pd.DataFrame] | None:
    return {url: read_features(url, known, options) for url in urls} or None
