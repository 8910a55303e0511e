"""The `dcomp` program: its commands, and how their failures reach the user."""

import contextlib
import io
import logging
import pkgutil
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import dcomp
from dcomp.base.runtime.progress import show_progress
from dcomp.errors import DcompError, DcompWarning, InputError
from dcomp.fronts.cli.flags import with_flags
from dcomp.fronts.cli.options import as_function
from dcomp.fronts.commands.shared.display import plain_text

# The sections of `dcomp --help`, which docs/commands.md follows.
SECTIONS = {
    "Try it": ("demo", "simulate", "movielens"),
    "Plan a study": ("plan", "ask"),
    "Look at the answers": ("info", "report", "compare"),
    "Fit and use a space": ("fit", "similar", "place", "export", "evaluate"),
    "Find typical items, groups and labels": ("score", "cluster", "train", "predict", "embed"),
    "Rank items by preferences, or scale ordered levels": ("scale",),
    "Keep a store, and run jobs": ("ingest", "delete", "vacuum", "run"),
}


def build_app() -> typer.Typer:
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for section, names in SECTIONS.items():
        for name in names:
            command = pkgutil.resolve_name(f"dcomp.fronts.commands.{name}:{name.title()}Command")
            app.command(name, cls=_Command, rich_help_panel=section)(as_function(command))
    return app


def main() -> None:
    # Windows gives redirected output a code page that lacks most scripts. Results are UTF-8, as files are.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    build_app()(prog_name="dcomp")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dcomp {dcomp.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option(
            "--version", metavar="", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Machine learning from comparisons: "A is more like B than like C".

    New here? Run `dcomp demo`. With answers of your own, start with `dcomp info FILE`.
    """


class _Command(TyperCommand):
    """A command whose messages name flags, and whose expected failures become one line and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        def tell(message: str) -> None:
            print(*map(plain_text, with_flags(message, ctx).split("\n")), sep="\n", file=sys.stderr)

        try:
            with _messages_to(tell), show_progress(sys.stderr.isatty()):
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader, such as `head`, has had enough.
        except (DcompError, OSError, MemoryError) as error:
            tell(f"Error: {str(error) or type(error).__name__}")
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from error


class _Notes(logging.Handler):
    def __init__(self, tell: Callable[[str], None]) -> None:
        super().__init__()
        self.tell = tell

    def emit(self, record: logging.LogRecord) -> None:
        self.tell(record.getMessage())


@contextlib.contextmanager
def _messages_to(tell: Callable[[str], None]) -> Iterator[None]:
    logger, notes = logging.getLogger("dcomp"), _Notes(tell)
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(notes)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", DcompWarning)
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            yield
    finally:
        logger.removeHandler(notes)
        logger.setLevel(level)
