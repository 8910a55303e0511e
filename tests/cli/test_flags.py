import ast
import os
import pkgutil
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import dcomp
from dcomp.errors import arguments, counted, read_call
from dcomp.fronts import commands
from dcomp.fronts.cli.app import SECTIONS
from dcomp.fronts.commands.shared.display import quoted


@pytest.fixture
def told(cli, monkeypatch):
    """What a command prints when its reader fails with this message."""

    def run(message, *command):
        def fail(*_):
            raise dcomp.InputError(message)

        monkeypatch.setattr("dcomp.data.reading.read_with", fail)
        return cli(*(command or ("info", "f.csv"))).stderr.removeprefix("Error: ").rstrip("\n")

    return run


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("Pass `skip_bad=True`.", "Pass --skip-bad."),
        ("`header=True` or `header=False`", "--header or --no-header"),
        ("`columns=`", "--columns"),
        ('`decimal=","`', '--decimal ","'),
        ('`sep="\\t"`', "--sep tab"),
        ("`version=`, `random_state=`, `n_clusters=3`", "--store-version, --seed, --clusters 3"),
        ("`abandon_after=`", "--abandon-after"),
        ("`strict=False`", "no --strict"),
        (
            '`kind="triplet", columns=["a", "b c"], choice="resp.keys"`',
            '--kind triplet --columns "a,b c" --choice resp.keys',
        ),
        (
            '`where=[("country", "in", ["de", "fr"]), ("rt", ">", 300)]`',
            '--where country=de,fr --where "rt>300"',
        ),
        ("`choice_values=[-1, 1]`", "--choice-values -1,1"),
    ],
)
def test_arguments_become_flags(told, python, flags):
    assert told(python) == flags


@pytest.mark.parametrize(
    "text",
    [
        "`storage_options=`",
        "`answers.where(...)`",
        '`kind=print("x")`',
        "`kind=1)(2`",
        "`kind={[]: 1}`",
        "`sep=",
    ],
)
def test_other_text_in_backticks_stays(told, text):
    assert told(text) == text


def test_a_call_of_read_becomes_the_running_command(told):
    call = read_call("my answers/1.csv", kind="triplet", columns=("a", "b `c`"), choice=None, header=False)
    given = ["score", "my answers", "--kind", "quadruplet", "--sep", ";", "--choice", "x", "--top", "3"]
    assert told(call, *given) == (
        """dcomp score "my answers" --top 3 --sep ";" --kind triplet --columns 'a,b `c`' --no-header"""
    )


def test_a_command_to_copy_has_no_password(told):
    assert told(read_call("f.csv"), "info", "ftp://ann:hunter2@127.0.0.1/f.csv") == (
        "dcomp info ftp://127.0.0.1/f.csv"
    )


@given(st.text(st.sampled_from("ab é\"'`$!\\;,=*~#\n")))
def test_any_text_survives_as_python_and_as_a_word_of_the_shell(text):
    written = arguments(choice=text)
    assert written.count("`") == 2
    assert ast.literal_eval(written.removeprefix("`choice=").removesuffix("`")) == text
    assert shlex.split(quoted(text), comments=True) == [text]


def test_counted():
    assert [counted(number, "row") for number in (0, 1, 1200)] == ["0 rows", "1 row", "1,200 rows"]
    assert counted(2, "class", "classes") == "2 classes"


@pytest.mark.slow
def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    (tmp_path / "猫.csv").write_text("anchor,near,far\n猫,犬,車\n", encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "dcomp", "score", tmp_path / "猫.csv"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert "\n犬," in done.stdout.decode()
    assert "猫.csv" in done.stderr.decode()


def test_no_message_outside_the_command_line_names_a_flag():
    """A command may name flags in its help and in what it prints, but a job step raises its errors too."""
    package = Path(dcomp.__file__).parent
    # An option's own flag, and a key of `Description.enough`, which names commands.
    no_messages = ("--store-version", "cluster --linkage 4kal")

    def messages(path):
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        if "commands" not in path.relative_to(package).parts:
            return nodes
        told = [each for each in nodes if isinstance(each, ast.Raise) or getattr(each, "name", "") == "run"]
        return [node for each in told for node in ast.walk(each)]

    found = [
        f"{path.relative_to(package)}:{node.lineno}"
        for path in package.rglob("*.py")
        if "cli" not in path.relative_to(package).parts
        for node in messages(path)
        if isinstance(node, ast.Constant) and re.search(r"(?<![\w-])--[a-z]", str(node.value))
        if node.value not in no_messages
    ]
    assert found == [], "name the Python argument in backticks, as dcomp/errors.py says"


def test_every_command_is_in_a_section_of_the_help():
    modules = {each.name for each in pkgutil.iter_modules(commands.__path__)} - {"shared"}
    assert sorted(name for names in SECTIONS.values() for name in names) == sorted(modules)


def test_the_help_needs_no_heavy_library():
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['dask', 'numba', 'numpy', 'pandas', 'pydantic']));"
        "from dcomp.fronts.cli.app import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, check=False)
    assert (done.returncode, done.stderr, b"cluster" in done.stdout) == (0, b"", True)


def test_the_help_shows_no_value_after_a_flag(cli):
    (line,) = [line for line in cli("scale", "--help").stdout.splitlines() if "--plain" in line]
    assert line.split("--plain")[1].split()[0] == "Plain"
