"""`dcomp.report`."""

import html
import os
from collections.abc import Callable

import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.files import StorageOptions, Url, write_whole
from dcomp.data.table.comparisons import Comparisons
from dcomp.data.table.kinds import PREFERENCE
from dcomp.data.table.provenance import provenance
from dcomp.errors import InputError
from dcomp.fronts.plot.names import Names
from dcomp.fronts.plot.pictures import Images, Pictures
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.findings import investigate
from dcomp.fronts.reporting.numbering import key_of, numbered
from dcomp.fronts.reporting.rendering import render
from dcomp.fronts.reporting.request import Request
from dcomp.fronts.reporting.scale_page import scale_page
from dcomp.models.evidence.facts import Evidence, evidence_of
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space

_DEFAULT_TITLE = "Report on comparisons"


class Report:
    """A finished page. As the last value of a Jupyter cell, it shows itself.

    Attributes:
        rater_key: the id behind each of the page's labels, such as "Rater 3". It is not in the page.
    """

    def __init__(self, content: bytes, rater_key: pd.Series) -> None:
        self._content = content
        self.rater_key = rater_key

    def __repr__(self) -> str:
        return f"<Report of {len(self._content):,} bytes>"

    def _repr_html_(self) -> str:
        # The frame keeps the page's style and script apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self._content.decode())}" title="dcomp report" '
            'sandbox="allow-scripts allow-downloads" style="width:100%;height:800px;border:0"></iframe>'
        )


@plain_numbers
def report(
    answers: Comparisons,
    out: Url | None = None,
    *,
    images: Images | None = None,
    names: Names | None = None,
    title: str | None = None,
    tree: Tree | None = None,
    coordinates: pd.DataFrame | None = None,
    space: Space | None = None,
    by: str | None = None,
    via: str | None = None,
    n_resamples: int | None = None,
    name_raters: bool = False,
    storage_options: StorageOptions = None,
) -> Report:
    """Make one self-contained HTML page: a verdict on the answers, then scores, groups, a map, a tree and raters.

    The page holds up to 50,000 items, stays under 10 MB, and says what it leaves out. Where the answers cannot
    be told from guesses, it names no medoid, and fits no tree, groups or map. For preferences, the page shows their
    scale in place of those.

    Args:
        answers: a table of any kind.
        out: a path or URL that ends in .html. Without one, nothing is written.
        images: a folder of files named after the items, a mapping from item to array or path, or an array
            of pictures that whole-number items index.
        names: the text to show for each item in place of its id: a dict, a Series, or a list that whole-number
            items index.
        title: the page's heading.
        tree: the tree to show, with its groups and support if it has them. By default, one is fitted.
        coordinates: the map to show, indexed by item. By default, it is the space's `map()`.
        space: a space that was fitted to these answers. By default, one is fitted for up to 100,000 items.
            A non-negative one gives dimensions that can be read one by one.
        by: a carried column, whose values are compared by `dcomp.compare`.
        via: how the scores are made, as in `dcomp.centrality`. Quadruplets are always scored through the space.
        n_resamples: how many resamples measure the support of the tree's branches. By default 20 for a small
            table, 10 for up to 5,000 items and about a million rows, and none beyond.
        name_raters: show the raters' ids. By default they are numbered, because a page gets passed on.
        storage_options: for the file systems of `out` and `images`.

    Returns:
        The page, which shows itself in Jupyter. Its `rater_key` says who each numbered rater is.
    """
    request = Request(tree, coordinates, space, by, via, n_resamples, bool(name_raters), names)
    return make_report(answers, out, request, images, title, storage_options, Cautions())


def make_report(
    answers: Comparisons | Evidence,
    out: Url | None,
    request: Request,
    images: Images | None,
    title: str | None,
    storage_options: StorageOptions,
    cautions: Cautions,
    spell: Callable[[str], str] = str,
) -> Report:
    """`cautions` may hold those of reading the answers. `spell` rewrites the Python arguments in messages."""
    request = request.checked(answers)
    if out is not None:
        check_name(out)
    pictures = None if images is None else Pictures(images, storage_options)

    def made() -> Report:
        if (evidence := evidence_of(answers)).table.kind == PREFERENCE:
            page, key = scale_page(evidence, request, title or _DEFAULT_TITLE, pictures, cautions, spell)
            return Report(f"{page}\n".encode(errors="replace"), key)
        findings = investigate(answers, request, cautions)
        findings, key = (findings, key_of({})) if request.name_raters else numbered(findings)
        options = {name: getattr(request, name) for name in ("by", "via", "n_resamples")}
        made_by = provenance(
            evidence.table, options=options, space=findings.space and findings.space.provenance_
        )
        page = render(findings, title or _DEFAULT_TITLE, pictures, spell, made_by)
        return Report(f"{page}\n".encode(errors="replace"), key)

    if out is None:
        return made()
    # Opened first, so that a place that cannot be written fails before the long work.
    with write_whole(out, storage_options) as file:
        file.write((finished := made())._content)
    return finished


def check_name(out: Url) -> None:
    if not os.fspath(out).lower().endswith((".html", ".htm")):
        raise InputError(f"The report is a web page. Give it a name that ends in .html, not {out}.")
