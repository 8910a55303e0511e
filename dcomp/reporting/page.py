"""`dcomp.report`: what to compute for the page, and in which order to show it."""

import os

import pandas as pd

import dcomp
from dcomp.embedding.estimator import Embedding
from dcomp.errors import InputError, name_some
from dcomp.hierarchy.estimator import Hierarchy
from dcomp.hierarchy.tree import Tree
from dcomp.plot.layout import check_tree, plane_of
from dcomp.plot.pictures import Images, Pictures
from dcomp.quality.raters import rater_quality
from dcomp.quality.summary import describe
from dcomp.reporting.album import Album
from dcomp.reporting.figures import MapFigure, TreeFigure
from dcomp.reporting.markup import document, note, section, tag
from dcomp.reporting.quality import quality_section
from dcomp.reporting.scores import ScoreSections
from dcomp.scoring.front import centrality
from dcomp.scoring.scores_by_kind import IDENTIFIED
from dcomp.storage.files import StorageOptions, Url, write_whole
from dcomp.table.comparisons import Comparisons
from dcomp.table.ids import codes_of
from dcomp.table.kinds import RATER

# Past these, a tree or a map is a job of its own, which the caller can run and pass in.
MOST_TREE_ITEMS = 5_000
MOST_MAP_ITEMS = 20_000
MOST_MAP_QUESTIONS = 400_000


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
            of pictures that whole-number items index. Reading files needs the `plot` extra.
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
        tree = Tree(tree.linkage, _as_items(answers, tree.items, "tree"))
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
    scores = ScoreSections(centrality(answers)) if IDENTIFIED[answers.asked] else None
    featured = scores.featured if scores else []
    dendrogram = _dendrogram(answers, tree)
    mapped = _coordinates(answers, description.questions) if coordinates is None else (coordinates, "")
    plane = mapped and MapFigure(*mapped, featured, pictures is not None)
    pictured = [item for figure in (dendrogram, plane) if figure for item in figure.pictured]
    album = Album(pictures, [*featured, *pictured], scores.extremes_first if scores else [])

    sections = [quality_section(description, raters)]
    if scores:
        sections += [scores.extremes(album), scores.table(album)]
    else:
        sections[0].append(
            note("Quadruplets identify no centrality score, so this page names no medoid or outliers.")
        )
    too_many = "Left out: the report fits one for up to {:,} items. Make it with dcomp {}, and pass it as {}."
    sections += [
        dendrogram.section(album)
        if dendrogram
        else section("tree", "Tree", note(too_many.format(MOST_TREE_ITEMS, "cluster", "--tree"))),
        plane.section(album, dendrogram)
        if plane
        else section("map", "Map", note(too_many.format(MOST_MAP_ITEMS, "embed", "--coordinates"))),
    ]
    links = (tag("a", part[0].text, href=f"#{part.get('id')}") for part in sections)
    return document(
        title,
        tag("header", tag("h1", title), tag("nav", *links)),
        album.symbols() if album else None,
        tag("main", *sections),
        tag("footer", f"Made by dcomp {dcomp.__version__}."),
    )


def _dendrogram(answers: Comparisons, given: Tree | None) -> TreeFigure | None:
    if given is not None:
        return TreeFigure(given, "")
    if len(answers.items) > MOST_TREE_ITEMS:
        return None
    return TreeFigure(Hierarchy().fit(answers).tree_, "Built by regrafting, straight from the answers.")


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
    return (
        model.embedding_,
        f"An SOE embedding{sampled}. It agrees with {model.score(answers):.1%} of the comparisons "
        "that it was fitted to.",
    )
