"""The HTML report, with a space, a tree and a map from files."""

from collections.abc import Callable

from dcomp.data.io.readers.oracle_files import read_coordinates
from dcomp.data.io.writers import write_frame
from dcomp.fronts.reporting import page
from dcomp.fronts.reporting.cautions import Cautions
from dcomp.fronts.reporting.request import Request
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.fronts.workflows.files import check_outputs
from dcomp.fronts.workflows.space import carrying_by
from dcomp.models.hierarchy.limits import check_resamples
from dcomp.models.hierarchy.tree import Tree
from dcomp.models.space.estimator import Space


def report(
    source: AnswerSource,
    *,
    out: str,
    images: str | None = None,
    title: str | None = None,
    tree: str | None = None,
    coordinates: str | None = None,
    space: str | None = None,
    by: str | None = None,
    via: str = "answers",
    resamples: int | None = None,
    name_raters: bool = False,
    rater_key: str | None = None,
    spell: Callable[[str], str] = str,
) -> page.Report:
    """Write the page. `tree`, `coordinates` and `space` name the results of `cluster`, `embed` and `fit`.

    The key to the numbered raters, if there are any, is written to `rater_key`.
    `spell` rewrites the Python arguments that the page's messages name.
    """
    page.check_name(out)
    check_resamples(resamples or 0)
    cautions, storage_options = Cautions(), source.storage_options
    check_outputs(reads=[*source.urls, coordinates], tables=[rater_key], storage_options=storage_options)
    if by is not None:
        source, by = carrying_by(source, by)
    with cautions.about("reading"):
        answers = source.with_times().open_table()
    request = Request(
        tree=None if tree is None else Tree.load(tree, storage_options=storage_options),
        coordinates=None if coordinates is None else read_coordinates(coordinates, source.side_options),
        space=None if space is None else Space.load(space, storage_options=storage_options),
        by=by,
        via=via,
        n_resamples=resamples,
        name_raters=name_raters,
    )
    made = page.make_report(answers, out, request, images, title, storage_options, cautions, spell)
    if rater_key and len(made.rater_key):
        write_frame(made.rater_key.astype(str).to_frame(), rater_key, storage_options=storage_options)
    return made
