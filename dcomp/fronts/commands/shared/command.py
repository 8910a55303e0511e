"""The base of every command, and the options that several have."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from dcomp.base.options import REQUIRED, declared, option
from dcomp.data.io.options import ReadOptions
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.models.evidence.via import WAYS

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.base.storage.files import StorageOptions
    from dcomp.models.space.estimator import Space

Result = TypeVar("Result")


@dataclass(frozen=True, kw_only=True)
class Command(Generic[Result]):
    """A command's options, each declared with `option`. A subclass's docstring is the command's help.

    Calling it checks the files that it names and then runs it, which is what a job step does. The command line
    calls `main`. A result whose name is None is not written, and one whose name is "-" goes to standard output.
    The command line imports every command at its start, so they import Dask, pandas and the methods late.

    Attributes:
        spell: rewrites the Python arguments in a message that goes into a result.
        loaded: the spaces that it has opened.
    """

    spell: Callable[[str], str] = str
    loaded: list[Any] = field(default_factory=list, compare=False, repr=False)

    def __call__(self) -> Result:
        self.check()
        return self.run()

    def main(self) -> None:
        self.show(self())

    def check(self) -> None:
        """Refuse what can be refused before any long work."""
        self.check_outputs()

    def run(self) -> Result:
        """Read, compute and write. Print nothing."""
        raise NotImplementedError

    def show(self, result: Result, /) -> None:
        """Tell someone at a terminal what came of it."""

    @property
    def storage_options(self) -> "StorageOptions":
        values = vars(self).values()
        return next(
            (each.storage_options for each in values if isinstance(each, AnswerSource | ReadOptions)), None
        )

    def check_outputs(self, *, tables: Sequence[str] = (), files: Sequence[str] = ()) -> None:
        """Check the results that the options name, and these further ones, against the inputs."""
        from dcomp.fronts.commands.shared.files import check_outputs

        check_outputs(
            reads=self._named("reads", True),
            tables=[*self._named("writes", "table"), *tables],
            files=[*self._named("writes", "file"), *files],
            storage_options=self.storage_options,
        )

    def write(self, frame: "pd.DataFrame", url: str | None, **options: Any) -> None:
        from dcomp.data.io.writers import write_frame

        if url is not None:
            write_frame(frame, url, storage_options=self.storage_options, made_by=self.provenance, **options)

    def provenance(self) -> dict[str, Any]:
        """What made the results. An option that could name a path or a rater only says that it was given.

        The reading options are left out, since the answers' fingerprint covers what they did.
        """
        from dcomp.data.table.base import Table
        from dcomp.data.table.provenance import provenance

        options, used = {}, list(self.loaded)
        for each in declared(self):
            value, facts = getattr(self, each.name), each.metadata
            if isinstance(value, AnswerSource):
                used += value.opened if value.urls else []
            elif not (facts["type"] is ReadOptions or facts.get("writes") or value is None or value == ()):
                is_setting = facts["type"] in (int, float, bool) or "choices" in facts
                is_setting |= facts["metavar"] == "COLUMN" or isinstance(each.default, str)
                options[each.name] = value if is_setting else "given"
        made: dict[str, Any] = {
            "command": type(self).__name__.removesuffix("Command").lower(),
            "options": options,
        }
        if "seed" in vars(self):
            made["seed"] = options.pop("seed", None)
        if spaces := [each.provenance_ for each in used if hasattr(each, "provenance_")]:
            made["spaces"] = spaces
        return provenance(next((each for each in used if isinstance(each, Table)), None), **made)

    def load_space(self, url: str) -> "Space":
        from dcomp.models.space.estimator import Space

        self.loaded.append(space := Space.load(url, storage_options=self.storage_options))
        return space

    def given_space(self, url: str | None) -> "Space | None":
        return self.load_space(url) if url else None

    def _named(self, fact: str, value: object) -> list[str]:
        given = [getattr(self, each.name) for each in declared(self) if each.metadata.get(fact) == value]
        return [url for each in given for url in urls_in(each)]


def urls_in(value: AnswerSource | Sequence[str] | str | None) -> Sequence[str]:
    if isinstance(value, AnswerSource):
        return value.urls
    return [value] if isinstance(value, str) else value or []


def source_argument(
    help: str = "Files, globs or folders, or one store, at paths or URLs.", *, required: bool = True
) -> Any:
    """SOURCE, and with it every reading option."""
    default = REQUIRED if required else AnswerSource((), ReadOptions())
    return option(AnswerSource, "SOURCE", help, default=default, argument=True, reads=True, job=False)


def reading_options(*only: str) -> Any:
    """All reading options, or only these."""
    return option(ReadOptions, None, "", default=ReadOptions(), only=only, job=False)


def store_argument() -> Any:
    return option(str, None, "The store's folder or URL.", default=REQUIRED, argument=True)


def space_argument() -> Any:
    return option(str, "FILE.space", "A space from dcomp fit.", default=REQUIRED, argument=True, reads=True)


def space_option() -> Any:
    help = "A result of dcomp fit for these answers. It serves wherever a space would be fitted."
    return option(str, "FILE.space", help, reads=True)


def switch(help: str, **facts: Any) -> Any:
    return option(bool, None, help, default=False, **facts)


def seed_option(help: str, default: int | None = 0) -> Any:
    return option(int, "N", help, default=default, fallback=0, ge=0)


def via_option(help: str) -> Any:
    """None leaves the choice to the method."""
    return option(str, "WAY", help, choices=WAYS)


def features_option() -> Any:
    return option(
        str,
        "FILE",
        "Numbers that describe all or some items: a table with a column item, or a .npy whose row i is item i. "
        "May be repeated.",
        default=(),
        repeated=True,
        reads=True,
    )


def table_option(help: str = "By default, standard output.") -> Any:
    """Where the command's main table goes."""
    return option(str, "FILE", help, default="-", writes="table")


def checkpoint_option() -> Any:
    return option(str, "URL", "Keep progress here; the same command resumes from it.", writes="file")


def given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
