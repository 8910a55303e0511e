"""`dcomp.report`: what to compute for the page. page.html.jinja shows it."""

import base64
import hashlib
import math
import os
from importlib import resources

import jinja2
import pandas as pd

import dcomp
from dcomp.embedding.estimator import Embedding
from dcomp.errors import InputError, name_some
from dcomp.evaluation.front import evaluate
from dcomp.hierarchy.estimator import Hierarchy
from dcomp.hierarchy.tree import Tree
from dcomp.plot.pictures import Images, Pictures
from dcomp.plot.placement import check_tree, plane_of, short_name
from dcomp.quality.raters import rater_quality
from dcomp.quality.summary import describe
from dcomp.reporting.album import Album
from dcomp.reporting.figures import MapFigure, TreeFigure
from dcomp.reporting.scores import ShownScores
from dcomp.scoring.front import centrality
from dcomp.scoring.scores_by_kind import IDENTIFIED
from dcomp.storage.files import StorageOptions, Url, write_whole
from dcomp.table.comparisons import Comparisons
from dcomp.table.ids import codes_of
from dcomp.table.kinds import RATER
from dcomp.table.repeats import much_repeated

# Past these, a tree or a map is a job of its own, which the caller can run and pass in.
MOST_TREE_ITEMS = 5_000
MOST_MAP_ITEMS = 20_000
MOST_MAP_QUESTIONS = 400_000
_MOST_RATERS = 200


def report(
    answers: Comparisons,
    out: Url,
    *,
    images: Images | None = None,
    title: str | None = None,
    tree: Tree | None = None,
    coordinates: pd.DataFrame | None = None,
    storage_options: StorageOptions = None,
) -> None:
    """Write one self-contained HTML page: the data's quality, medoid and outliers, scores, a tree and a map.

    The page stays under 10 MB by showing the extremes of a large table, and says what it leaves out.

    Args:
        answers: a table of any kind. Quadruplets give no scores.
        out: a path or URL that ends in .html.
        images: a folder of files named after the items, a mapping from item to array or path, or an array
            of pictures that whole-number items index.
        title: the page's heading.
        tree: the tree to show. By default, one is fitted for up to 5,000 items.
        coordinates: the map to show, indexed by item. By default, one is fitted for up to 20,000 items.
        storage_options: for the file systems of `out` and `images`.
    """
    if not isinstance(answers, Comparisons):
        raise InputError(
            f"A report needs a table of answers, not {type(answers).__name__}. Make one with dcomp.read, "
            "Comparisons.from_frame, or an oracle's sample."
        )
    check_name(out)
    pictures = None if images is None else Pictures(images, storage_options)
    if tree is not None:
        check_tree(tree)
        tree = tree._renamed(_as_items(answers, tree.items, "tree"))
    if coordinates is not None:
        ids, points = plane_of(coordinates)
        coordinates = pd.DataFrame(points, index=_as_items(answers, ids, "map"))
    with write_whole(out, storage_options) as file:
        file.write(_page(answers, pictures, title or "Report on comparisons", tree, coordinates))


def check_name(out: Url) -> None:
    if not os.fspath(out).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page. Give it a name that ends in .html, not {out}.")


def _as_items(answers: Comparisons, ids: pd.Index, what: str) -> pd.Index:
    codes = codes_of(answers.items, ids)
    if (codes < 0).any():
        raise InputError(
            f"The {what} has items that the answers do not: {name_some(ids[codes < 0])}. "
            "Pass one that was made from these answers."
        )
    items = answers.items[codes]
    if items.has_duplicates:
        raise InputError(
            f"The {what} names these items more than once: {name_some(items[items.duplicated()])}."
        )
    return items


def _page(
    answers: Comparisons,
    pictures: Pictures | None,
    title: str,
    tree: Tree | None,
    coordinates: pd.DataFrame | None,
) -> bytes:
    description = describe(answers)
    if description.votes == 0:
        raise InputError("The table holds no votes, so there is nothing to report on.")
    raters = rater_quality(answers) if RATER in answers.carried else None
    scores = ShownScores(centrality(answers)) if IDENTIFIED[answers.asked] else None
    featured, with_pictures = scores.featured if scores else [], pictures is not None
    found_tree = _tree(answers) if tree is None else (tree, "")
    dendrogram = found_tree and TreeFigure(*found_tree, with_pictures)
    found_map = _coordinates(answers, description.questions) if coordinates is None else (coordinates, "")
    plane = found_map and MapFigure(*found_map, featured, dendrogram, with_pictures)
    marks = [*(dendrogram.leaves if dendrogram else ()), *(plane.labelled if plane else ())]
    album = Album(
        pictures, [*featured, *(mark.item for mark in marks)], scores.extremes_first if scores else []
    )
    repeated = much_repeated(answers)
    return _filled(
        title=title,
        description=description,
        facts=description._facts(),
        raters=raters,
        repeated=repeated and repeated._replace(ids=tuple(map(short_name, repeated.ids))),
        scores=scores,
        tree=dendrogram,
        map=plane,
        album=album,
    )


def _filled(**content: object) -> bytes:
    """The template, with the style and the script written into it."""
    template, style, script = (
        resources.files(__package__).joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html.jinja", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"shown": format, "short": short_name}
    environment.tests["nan"] = math.isnan
    page = environment.from_string(template).render(
        content,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        most_raters=_MOST_RATERS,
        most_tree_items=MOST_TREE_ITEMS,
        most_map_items=MOST_MAP_ITEMS,
        version=dcomp.__version__,
    )
    return f"{page}\n".encode(errors="replace")


def _tree(answers: Comparisons) -> tuple[Tree, str] | None:
    """A tree, and a sentence on where it comes from."""
    if len(answers.items) > MOST_TREE_ITEMS:
        return None
    model = Hierarchy(n_clusters="auto").fit(answers)
    way = "through a space" if model.via_ == "space" else "straight from the answers"
    return model.tree_, f"Built by regrafting, {way}: {model.via_reason_}."


def _coordinates(answers: Comparisons, n_questions: int) -> tuple[pd.DataFrame, str] | None:
    """A map, and a sentence on where it comes from."""
    if len(answers.items) > MOST_MAP_ITEMS:
        return None
    sampled = ""
    if n_questions > MOST_MAP_QUESTIONS:
        answers = answers.split(MOST_MAP_QUESTIONS / n_questions)[1]
        sampled = f" of a sample of about {MOST_MAP_QUESTIONS:,} questions"
    # SOE, because t-STE can send a few outliers so far away that the other items become one dot.
    model = Embedding("soe").fit(answers)
    row = evaluate(model, answers).iloc[0]
    return (
        model.embedding_,
        f"An SOE embedding{sampled}. It agrees with {row['accuracy']:.1%} of the answers that it was fitted to, "
        f"where chance is {row['chance']:.1%}. It may predict fewer new ones.",
    )
