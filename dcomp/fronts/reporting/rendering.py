"""From findings to the text of the page. The files in templates/ hold its words."""

import base64
import hashlib
import json
import math
from collections.abc import Callable
from importlib import resources

import jinja2

from dcomp.base.storage.redaction import redact
from dcomp.data.table.provenance import Provenance, provenance
from dcomp.errors import counted
from dcomp.fronts.plot.names import short_name, short_names
from dcomp.fronts.plot.pictures import Pictures
from dcomp.fronts.reporting import verdict
from dcomp.fronts.reporting.album import Album, album
from dcomp.fronts.reporting.bundle import bundled_script
from dcomp.fronts.reporting.content import Content
from dcomp.fronts.reporting.contrast import extremes
from dcomp.fronts.reporting.findings import MOST_FITTED_ITEMS, Findings
from dcomp.fronts.reporting.highlights import Highlights, highlights_of, several_groups

MOST_ITEMS = 50_000
# The rest of ten megabytes is for the page's own text, style and script.
_DATA_BYTES, _DATA_AND_PICTURE_BYTES = 8_500_000, 9_300_000
_LONGEST_CAUTION = 1000


def render(
    findings: Findings,
    title: str,
    pictures: Pictures | None,
    spell: Callable[[str], str] = str,
    made_by: Provenance | None = None,
) -> str:
    """`spell` rewrites the Python arguments that a message names."""
    highlights = highlights_of(findings)
    content = _content_that_fits(findings, highlights, title)
    found = Album()
    if pictures is not None:
        with findings.cautions.about("pictures"):
            ids, room = findings.items[content.by_interest], _DATA_AND_PICTURE_BYTES - len(content.packed)
            found = album(pictures, list(ids), len(highlights.featured), room)
    by_row = dict(zip(content.rows[content.by_interest].tolist(), found.addresses, strict=False))

    script, description = bundled_script(), findings.description
    return template("page", spell).render(
        vars(findings),
        title=title,
        verdict=verdict.verdict_on(description, findings.raters),
        too_few=lambda command, what: verdict.too_few(description, command, what),
        weighing=findings.contrast and findings.differences and extremes(findings.differences),
        unconnected=verdict.unconnected(description),
        groups=several_groups(findings),
        highlights=highlights,
        content=content,
        pictures=json.dumps({"addresses": by_row, "box": found.box}),
        n_pictures=None if pictures is None else len(found.addresses),
        most_fitted_items=MOST_FITTED_ITEMS,
        made_by=made_by or provenance(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def template(name: str, spell: Callable[[str], str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "shown": format,
        "short": short_name,
        "short_names": short_names,
        "counted": counted,
        # Reports get passed on, and a warning may name a URL.
        "spelt": lambda message: short_name(spell(redact(message)), _LONGEST_CAUTION),
    }
    environment.tests["nan"] = math.isnan
    style = resources.files(__package__).joinpath("page.css").read_text("utf-8")
    return environment.get_template(f"{name}.html.jinja", globals={"style": style})


def _content_that_fits(findings: Findings, highlights: Highlights, title: str) -> Content:
    """Only ids that are very long, and unlike each other, leave room for fewer than `MOST_ITEMS`."""
    most = MOST_ITEMS
    while True:
        content = Content(findings, highlights, title, most)
        if len(content.packed) <= _DATA_BYTES or most <= len(highlights.featured):
            return content
        most = int(0.9 * most * _DATA_BYTES / len(content.packed))
