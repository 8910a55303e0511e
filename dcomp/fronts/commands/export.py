"""A store's rows, or a space's coordinates, as a plain file."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dcomp.base.options import REQUIRED, option
from dcomp.data.io.options import ReadOptions
from dcomp.errors import InputError, warn
from dcomp.fronts.commands.shared.answers import SPACE_SUFFIX, AnswerSource
from dcomp.fronts.commands.shared.command import (
    Command,
    reading_options,
)
from dcomp.fronts.commands.shared.display import note
from dcomp.fronts.commands.shared.spaces import dimension_table, measure_in_words

if TYPE_CHECKING:
    from dcomp.models.space.estimator import Space


@dataclass(frozen=True, kw_only=True)
class ExportCommand(Command["Space | None"]):
    """Write a store's rows, or a space's coordinates or similarities, to a file with your ids."""

    source: str = option(
        str, "STORE|FILE.space", "A store's folder, or a space.", default=REQUIRED, argument=True, reads=True
    )
    reading: ReadOptions = reading_options("version", "where", "exclude_raters", "cap_repeats")
    out: str | None = option(
        str, "FILE", "The rows or coordinates. Its extension names the format.", writes="other"
    )
    dimensions: str | None = option(str, "FILE", "For a space: each dimension's top items.", writes="table")
    matrix: str | None = option(str, "FILE", "For a space: how alike each two items are.", writes="table")
    parts: str | None = option(str, "FILE", "For a space: each item's connected part.", writes="table")
    linear_map: str | None = option(
        str,
        "FILE.npz",
        "For a space with features: its `weights` and `offset`, for new vectors.",
        writes="file",
    )

    def check(self) -> None:
        for_space = [name for name in ("dimensions", "matrix", "parts", "linear_map") if getattr(self, name)]
        if not (self.out or for_space):
            raise InputError("Name a file to write, with `out=`, or for a space with `matrix=`.")
        if self.linear_map and not self.linear_map.lower().endswith(".npz"):
            raise InputError(
                f"The linear map is two NumPy arrays. Give it a name that ends in .npz, not {self.linear_map}."
            )
        if self._is_space():
            self.check_outputs(tables=[self.out] if self.out else [])
        elif for_space:
            raise InputError(f"`{for_space[0]}=` applies only to a space, and {self.source} is none.")

    def run(self) -> "Space | None":
        from dcomp.data.exporting import export
        from dcomp.models.space.estimator import why_nothing

        if not self._is_space():
            assert self.out is not None
            chosen = {name: getattr(self.reading, name) for name in self.reading.given()}
            export(self.source, self.out, **chosen, storage_options=self.storage_options)
            return None
        space = AnswerSource((self.source,), self.reading, opened=self.loaded).open_space()
        if not space.n_components_:
            warn(f"{self.source} found nothing, so its items have no coordinates: {why_nothing(space)}.")
        if self.linear_map:
            self._write_linear_map(space, self.linear_map)
        if self.matrix:
            self._write_matrix(space, self.matrix)
        self.write(space.embedding_.rename_axis("item"), self.out)
        self.write(space.parts_.to_frame(), self.parts)
        if self.out and not self.parts and space.parts_.nunique() > 1:
            warn(
                "Compare only coordinates of one part: the answers do not connect all items. `parts=` lists them."
            )
        if self.dimensions:
            self.write(dimension_table(space), self.dimensions)
        return space

    def show(self, space: "Space | None") -> None:
        if space is not None and space.n_components_ and self.out:
            note(measure_in_words(space))

    def _write_linear_map(self, space: "Space", url: str) -> None:
        import io

        import numpy as np

        from dcomp.base.storage.files import write_whole

        if (found := space.linear_map_) is None:
            raise InputError(
                f"{self.source} has no linear map: it was fitted without features, or by a release before 0.3. "
                "Fit it again with `features=`."
            )
        np.savez(content := io.BytesIO(), weights=found.weights, offset=found.offset)
        with write_whole(url, self.storage_options) as file:
            file.write(content.getbuffer())

    def _write_matrix(self, space: "Space", url: str) -> None:
        """A .npy file gets the bare matrix. Elsewhere the ids come first, even if one of them is "item"."""
        from dcomp.data.io.writers import destination

        matrix = space.similarity_matrix().reset_index(drop=True)
        if destination(url).format == "npy":
            self.write(matrix, url, id_columns=list(map(str, space.items)))
        else:
            matrix.insert(0, "" if "item" in matrix.columns else "item", space.items)
            self.write(matrix, url, id_columns=("item", ""))

    def _is_space(self) -> bool:
        from dcomp.models.space.estimator import is_space_file

        return self.source.lower().endswith(SPACE_SUFFIX) or is_space_file(self.source, self.storage_options)
