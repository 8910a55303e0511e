"""Plots of a similarity space."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dcomp.base.arguments import plain_numbers
from dcomp.errors import InputError, check_count, check_type, counted
from dcomp.fronts.plot import palette
from dcomp.fronts.plot.canvas import PLAIN, THUMBNAIL_SIZE, Labels, axes, draw_picture
from dcomp.fronts.plot.maps import draw_map
from dcomp.fronts.plot.names import Names, names_of, short_names
from dcomp.fronts.plot.pictures import Images, Pictures

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

    from dcomp.models.space.estimator import Space

_LETTERS_AN_INCH = 16


@plain_numbers
def space_map(
    space: Space,
    *,
    dimensions: tuple[int, int] | None = None,
    images: Images | None = None,
    labels: Labels | None = None,
    names: Names | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The space's `map()`, drawn as by `embedding`, with a caption that says what its distances mean.

    `dimensions` draws two of the space's own dimensions instead, numbered from 1 as in x1 and x2. An item with few
    answers has an unsure place, so it is a grey ring, with no name. `labels` maps items to classes, which give the
    points their colours and shapes, and `names` to the text shown in place of their ids.
    """
    from matplotlib.patches import Rectangle

    from dcomp.models.space.estimator import posterior_of
    from dcomp.models.space.item_map import ItemMap, item_map

    _check_space(space)
    posterior, texts = posterior_of(space), None if names is None else names_of(space.items, names)
    axis_names = [] if dimensions is None else _axis_names(space, dimensions)
    if axis_names:
        # On shared axes, unconnected parts would look related.
        values = np.where(posterior.parts[:, None] == 0, space.embedding_[axis_names], np.nan)
        found = ItemMap(np.pad(values, ((0, 0), (0, 2 - len(axis_names)))))
    else:
        found = item_map(posterior)
    drawn = ~np.isnan(found.points[:, 0])
    sure, rare = drawn & posterior.well_answered, found.points[drawn & ~posterior.well_answered]
    others = np.concatenate([rare, found.boxes[:, :2], found.boxes[:, :2] + found.boxes[:, 2:]])
    ax = draw_map(
        space.items[sure],
        found.points[sure],
        others,
        images,
        labels,
        None if texts is None else texts[sure],
        ax,
    )
    for left, bottom, side in found.boxes.tolist():
        ax.add_patch(Rectangle((left, bottom), side, side, fill=False, color=palette.NEUTRAL, lw=0.8))
    _mark_the_unsure(ax, rare, len(drawn), int((~drawn).sum()))
    if axis_names:
        shares = space.dimensions_["share"]
        titles = [f"{name} ({shares[name]:.0%} of the variance)" for name in axis_names]
        ax.set(**dict(zip(["xlabel", "ylabel"], titles, strict=False)))
    else:
        ax.set(xticks=[], yticks=[], frame_on=False)
        inches = ax.get_window_extent().width / ax.figure.dpi
        ax.set_xlabel(
            textwrap.fill(found.caption, max(int(_LETTERS_AN_INCH * inches), 30)), fontsize=8, loc="left"
        )
    return ax


def _axis_names(space: Space, dimensions: tuple[int, int]) -> list[str]:
    names = [f"x{number}" for number in np.ravel(dimensions)]
    if space.n_components_ == 1 and names == ["x1", "x2"]:
        return ["x1"]
    if len(names) != 2 or len(set(names) & set(space.dimensions_.index)) != 2:
        raise InputError(
            f"`dimensions=` takes two different numbers from 1 to {space.n_components_}, not {dimensions!r}."
        )
    return names


def _mark_the_unsure(ax: Axes, rare: NDArray[np.float64], n_items: int, n_left_out: int) -> None:
    notes = []
    if len(rare):
        area = float(np.clip(20_000 / n_items, 2, 30))
        look: dict[str, Any] = {"facecolors": "none", "edgecolors": palette.NEUTRAL, "lw": 0.6}
        ax.scatter(rare[:, 0], rare[:, 1], s=area, rasterized=len(rare) > 5000, **look)
        notes.append(f"Grey rings: {counted(len(rare), 'item')} with few answers")
    if n_left_out:
        notes.append(f"Left out: {counted(n_left_out, 'item')} that no answers connect to these")
    if notes:
        ax.set_title("\n".join(notes), fontsize=9, loc="left")


@plain_numbers
def dimensions(
    space: Space,
    *,
    images: Images | None = None,
    names: Names | None = None,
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
    texts = names_of(space.items, names)[space.items.get_indexer(items)]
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
    from dcomp.models.space.estimator import Space, posterior_of

    check_type(space, Space, "a fitted Space")
    if not space.well_answered_.any():
        raise InputError("No item of this space has enough answers to be shown. Collect more answers.")
    if not posterior_of(space).found_signal:
        raise InputError("This space found nothing in its answers, so there is nothing to show.")


def _shown_items(values: pd.Series, top: int, two_ended: bool) -> list[object]:
    return [*values.nlargest(top).index, *(values.nsmallest(top).index[::-1] if two_ended else ())]


def _row_name(name: object, facts: pd.Series) -> str:
    stability = f"\nstability {facts['stability']:.2f}" if "stability" in facts else ""
    return f"{name}: {facts['share']:.0%} of variance{stability}"
