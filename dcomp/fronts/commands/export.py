"""A store's rows, or a space's coordinates, as a plain file."""

from dataclasses import dataclass

from dcomp.base.options import REQUIRED, option
from dcomp.data.io.options import ReadOptions
from dcomp.errors import InputError, warn
from dcomp.fronts.commands.shared.answers import SPACE_SUFFIX, AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    reading_options,
)
from dcomp.fronts.commands.shared.spaces import dimension_table


@dataclass(frozen=True, kw_only=True)
class ExportCommand(Command[None]):
    """Write a store's rows, or a space's coordinates, to a file with your ids."""

    source: str = option(
        str, "STORE|FILE.space", "A store's folder, or a space.", default=REQUIRED, argument=True, reads=True
    )
    reading: ReadOptions = reading_options("version", "where", "exclude_raters", "cap_repeats")
    out: str = option(str, "FILE", "Its extension names the format.", default=REQUIRED, writes="other")
    dimensions: str | None = option(
        str, "FILE", "For a space: also write each dimension's top items.", writes="table"
    )

    def check(self) -> None:
        if self._is_space():
            self.check_outputs(tables=[self.out])
        elif self.dimensions:
            raise InputError(f"`dimensions=` applies only to a space, and {self.source} is none.")

    def run(self) -> None:
        from dcomp.data.exporting import export

        if not self._is_space():
            chosen = {name: getattr(self.reading, name) for name in self.reading.given()}
            export(self.source, self.out, **chosen, storage_options=self.storage_options)
            return
        space = AnswerSource((self.source,), self.reading).open_space()
        if not space.n_components_:
            warn(f"{self.source} found nothing in its answers, so its items have no coordinates.")
        self.write(space.embedding_.rename_axis("item"), self.out)
        if self.dimensions:
            self.write(dimension_table(space), self.dimensions)

    def _is_space(self) -> bool:
        from dcomp.models.space.estimator import is_space_file

        return self.source.lower().endswith(SPACE_SUFFIX) or is_space_file(self.source, self.storage_options)
