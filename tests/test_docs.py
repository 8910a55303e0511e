"""The examples in the README and the manual run as they stand."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    """Blocks marked python or console run, and a toml block whose first line names a file is saved as that.

    Those marked py or sh need files or services of the reader's.
    """
    return re.findall(
        r"^```(python|console|toml(?=\n# ))\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE
    )


def wording(text):
    """Without the layout and the figures, which may differ between machines."""
    return re.sub(r"\d[\d.,]*", "0", "".join(text.split()))


def run_commands(code, cli):
    """The lines that stand below a command must be in its output. It must fail only if they show an error."""
    for step in re.split(r"^\$ ", code.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        program, *arguments = shlex.split(command, comments=True)
        if program != "dcomp":
            subprocess.run([program, *arguments], check=True)
            continue
        result = cli(*arguments)
        output = result.stderr + result.stdout
        assert result.exit_code == (2 if "\nError: " in step else 0), f"{command}\n{output}"
        assert "\\n" not in output, "A message with several lines was escaped as one."
        assert [line for line in shown if wording(line) not in wording(output)] == [], output


def runs():
    """Each page with examples on threads, and one that has Python among them on a cluster too."""
    for page in PAGES:
        languages = [language for language, _ in examples(page)]
        for scheduler in ["threads"] * bool(languages) + ["cluster"] * ("python" in languages):
            yield pytest.param(page, scheduler, id=f"{page.name}-{scheduler}")


@pytest.mark.slow
@pytest.mark.parametrize(("page", "scheduler"), list(runs()))
def test_examples_run(page, scheduler, cli, tmp_path, monkeypatch, request):
    blocks = examples(page)
    if scheduler == "cluster":
        request.getfixturevalue("client")
        # Commands matter here only for the files that they leave for Python.
        while blocks[-1][0] != "python":
            blocks.pop()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for language, code in blocks:
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "toml":
            Path(code.split()[1]).write_text(code)
        else:
            run_commands(code, cli)


@pytest.mark.slow
def test_the_pictures_can_be_drawn_again(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    script = runpy.run_path(str(ROOT / "docs" / "images" / "make_pictures.py"))
    for draw in script["DRAWINGS"]:
        figure = draw()
        assert any(ax.has_data() for ax in figure.axes)
        assert (ROOT / "docs" / "images" / f"{draw.__name__}.png").exists()
        script["plt"].close(figure)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
