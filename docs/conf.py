"""Builds the manual as a site: sphinx-build -W docs build/site"""

import re
from pathlib import Path

import dcomp

project, release = "dcomp", dcomp.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme, html_title = "furo", f"dcomp {release}"
html_show_copyright = html_copy_source = False
html_static_path, html_css_files = ["site"], ["manual.css"]

myst_heading_anchors = 4
# Dashes only: a quoted word in a docstring is code, and keeps its straight quotes.
smartquotes_action = "D"

default_role = "literal"
# scikit-learn adds these methods to each estimator.
_ADDED = [
    f"set_{name}_request"
    for name in ("fit", "predict", "predict_proba", "decision_function", "score", "transform")
]
autodoc_default_options = {"members": True, "exclude-members": ", ".join(_ADDED)}
autodoc_member_order, autodoc_typehints = "bysource", "none"
# Or scikit-learn's own docstrings would stand in for missing ones.
autodoc_inherit_docstrings = False
napoleon_custom_sections = [("Attributes", "params_style")]
add_module_names = False
toc_object_entries_show_parents = "hide"


def add_navigation(app, source_name, source):
    """The sidebar follows the tables of index.md, which so stays plain Markdown."""
    if source_name != "index":
        return
    sections = {
        section.partition("\n")[0]: re.findall(r"^\| \[(.*?)\]\((.*?)\.md\)", section, re.MULTILINE)
        for section in source[0].split("\n## ")[1:]
    }
    for caption, pages in sections.items():
        source[0] += toctree(caption, [f"{title} <{page}>" for title, page in pages])
    source[0] += toctree("Python API", ["reference/dcomp", "reference/*"])


def show_changelog(app, source_name, source):
    """The site has the changelog itself, where docs/changelog.md only points to it."""
    if source_name == "changelog":
        source[0] = Path(app.srcdir, "../CHANGELOG.md").read_text(encoding="utf-8").replace("](docs/", "](")


def toctree(caption, entries):
    return "\n".join(["\n```{toctree}", ":hidden:", ":glob:", f":caption: {caption}", *entries, "```\n"])


def hide_internal_constructor(app, what, name, value, options, signature, returned):
    internal = value is dcomp.Comparisons or (what == "class" and name.count(".") > 2)
    return ("", None) if internal else None


def setup(app):
    app.connect("autodoc-process-signature", hide_internal_constructor)
    app.connect("source-read", add_navigation)
    app.connect("source-read", show_changelog)
