"""Plots of a similarity space."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from dcomp.errors import InputError, check_count, check_type, counted
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, THUMBNAIL_SIZE, Labels, axes, draw_picture
from dcomp.fronts.plot.maps import embedding
from dcomp.fronts.plot.names import short_names
from dcomp.fronts.plot.pictures import Images, Pictures

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from dcomp.models.space.estimator import Space


def space_map(
    space: Space,
    *,
    dimensions: tuple[int, int] = (1, 2),
    images: Images | None = None,
    labels: Labels | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Two of a space's dimensions, numbered from 1 as in x1 and x2, drawn as by `embedding`.

    An item with few answers lies near the centre for lack of evidence, so it is drawn as a grey ring, with no name.
    `labels` maps items to classes, which give the points their colours and shapes.
    """
    _check_space(space)
    names = [f"x{number}" for number in np.ravel(dimensions)]
    if space.n_components_ == 1 and names == ["x1", "x2"]:
        names = ["x1"]
    elif len(names) != 2 or len(set(names) & set(space.dimensions_.index)) != 2:
        raise InputError(
            f"`dimensions=` takes two different numbers from 1 to {space.n_components_}, not {dimensions!r}."
        )
    coordinates, sure = space.embedding_[names], space.well_answered_.to_numpy()
    ax = embedding(coordinates[sure], images=images, labels=labels, ax=ax)
    if not sure.all():
        rare = np.pad(coordinates[~sure].to_numpy(), ((0, 0), (0, 2 - len(names))))
        area = float(np.clip(20_000 / len(sure), 2, 30))
        ax.scatter(
            rare[:, 0],
            rare[:, 1],
            s=area,
            facecolors="none",
            edgecolors=palette.NEUTRAL,
            lw=0.6,
            rasterized=len(rare) > 5000,
        )
        ax.set_xlim(min(ax.get_xlim()[0], rare[:, 0].min()), max(ax.get_xlim()[1], rare[:, 0].max()))
        ax.set_ylim(min(ax.get_ylim()[0], rare[:, 1].min()), max(ax.get_ylim()[1], rare[:, 1].max()))
        ax.set_title(
            f"Grey rings: {counted(len(rare), 'item')} with few answers or none", fontsize=9, loc="left"
        )
    titles = [f"{name} ({space.dimensions_.loc[name, 'share']:.0%} of the variance)" for name in names]
    ax.set(**dict(zip(["xlabel", "ylabel"], titles, strict=False)))
    return ax


def dimensions(
    space: Space,
    *,
    images: Images | None = None,
    names: Labels | None = None,
    top: int = 6,
    max_dimensions: int = 30,
    ax: Axes | None = None,
) -> Axes:
    """A row for each dimension, widest first, with the names or pictures of its `top` items.

    A non-negative dimension shows its highest items and its stability. Any other has two ends, and shows
    both. Items with few answers are passed over. `names` maps items to the text shown in place of their ids.
    """
    _check_space(space)
    check_count("`top`", top)
    check_count("`max_dimensions`", max_dimensions)
    facts, values = space.dimensions_.head(max_dimensions), space.embedding_[space.well_answered_]
    two_ended = not space.nonnegative
    top = min(top, max(len(values) // 2, 1))
    rows = [_shown_items(values[name], top, two_ended) for name in facts.index]
    # A gap of half a column parts the two ends.
    places = np.arange(len(rows[0])) + 0.5 * (np.arange(len(rows[0])) >= top)

    pitch, inches = (0.42, 1.15) if images is None else (1.22, 0.85)
    ax = axes(ax, 1.6 + inches * (places[-1] + 1), 0.6 + inches * pitch * len(rows))
    items = list(dict.fromkeys(item for row in rows for item in row))
    pictures = (
        {}
        if images is None
        else dict(zip(items, Pictures(images).thumbnails(items, THUMBNAIL_SIZE), strict=True))
    )
    texts = items if names is None else [names.get(item, item) for item in items]
    captions = dict(zip(items, short_names(texts, 14 if pictures else 16), strict=True))
    for number, row in enumerate(rows):
        y = -number * pitch
        if number % 2 == 0:
            ax.axhspan(y - pitch / 2, y + pitch / 2, color=palette.STRIPE, lw=0)
        for x, item in zip(places, row, strict=True):
            if pictures:
                draw_picture(ax, pictures[item], x, y + 0.09, 0.92)
            ax.text(
                x,
                y - 0.49 * bool(pictures),
                captions[item],
                ha="center",
                va="center",
                fontsize=7 if pictures else 8,
                **PLAIN,
            )

    ax.set(xlim=(-0.55, places[-1] + 0.55), ylim=(-pitch * (len(rows) - 0.5), pitch / 2))
    ax.set_yticks(-pitch * np.arange(len(rows)), [_row_name(*each) for each in facts.iterrows()], fontsize=8)
    ends = {0: "highest", places[-1]: "lowest"} if two_ended else {0: "highest"}
    ax.set_xticks(list(ends), list(ends.values()), fontsize=9)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.set_frame_on(False)
    if len(facts) < space.n_components_:
        ax.set_title(f"The widest {len(facts)} of {space.n_components_} dimensions", fontsize=10)
    return ax


def _check_space(space: Space) -> None:
    from dcomp.models.space.estimator import Space

    check_type(space, Space, "a fitted Space")
    if not space.well_answered_.any():
        raise InputError("No item of this space has enough answers to be shown. Collect more answers.")
    if not space.found_signal_:
        raise InputError("This space found nothing in its answers, so there is nothing to show.")


def _shown_items(values: pd.Series, top: int, two_ended: bool) -> list[object]:
    return [*values.nlargest(top).index, *(values.nsmallest(top).index[::-1] if two_ended else ())]


def _row_name(name: object, facts: pd.Series) -> str:
    stability = f"\nstability {facts['stability']:.2f}" if "stability" in facts else ""
    return f"{name}: {facts['share']:.0%} of variance{stability}"
