"""Reading a job file, and naming everything that is wrong with it at once."""

import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from dcomp.errors import InputError
from dcomp.io.options import ReadOptions
from dcomp.jobs.fields import Address, Column, Count, Section, advice_on_key
from dcomp.jobs.steps import STEPS, AnyStep, Predict, Score, Train
from dcomp.scoring.scores_by_kind import scores_for
from dcomp.storage.files import StorageOptions
from dcomp.store.new_files import Inputs


class Input(Section):
    """Files to take in, with the options of `dcomp.read`."""

    source: Address
    kind: Literal["triplet", "quadruplet", "most-central", "odd-one-out"] | None = None
    columns: list[Column] | str | None = None
    choice: Column | None = None
    choice_values: list[Column] | str | None = None
    count: Column | None = None
    keep: list[Column] | str | None = None
    rater: Column | None = None
    header: bool | None = None
    sep: str | None = None
    encoding: str | None = None
    sheet: Column | None = None
    strict: bool = False
    skip_bad: bool = False

    def to_ingest(self, storage_options: StorageOptions) -> Inputs:
        options = self.model_dump(exclude={"source"}, exclude_none=True)
        return Inputs([self.source], ReadOptions(**options, storage_options=storage_options))


class Dask(Section):
    """Where and how the job runs, which has no effect on its results."""

    scheduler: str | None = None
    workers: Count | None = None
    wait_for_workers: Count | None = None
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    scratch: Address | None = None
    performance_report: bool = False

    @model_validator(mode="after")
    def _check_one_cluster(self) -> Self:
        if self.scheduler and self.workers:
            raise ValueError("give scheduler to use a cluster, or workers to start one, not both.")
        return self


class Job(Section):
    store: Address
    output: Address
    inputs: list[Input] = Field(default_factory=list)
    replace_changed: bool = False
    exclude_raters: list[str | int] = Field(default_factory=list)
    dask: Dask = Dask()
    steps: Annotated[list[AnyStep], Field(min_length=1)]

    @property
    def parameters(self) -> dict[str, Any]:
        """Whatever may change the results. Keys that are not set are left out."""
        return self.model_dump(mode="json", exclude={"store", "output", "dask"}, exclude_none=True)

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        for folder, times in Counter(step.folder for step in self.steps).items():
            if times > 1:
                raise ValueError(f'{times} steps would write to "{folder}". Give each its own name.')
        trained = False
        for step in self.steps:
            trained |= isinstance(step, Train)
            if isinstance(step, Predict) and not (trained or step.model):
                raise ValueError("a predict step needs a model, or a train step before it.")
            for kind in {each.kind for each in self.inputs if each.kind and isinstance(step, Score)}:
                scores_for(kind, getattr(step, "scores", None))
        return self

    @model_validator(mode="after")
    def _check_places(self) -> Self:
        if _within(self.output, self.store):
            raise ValueError("output lies inside the store. Give it a folder of its own.")
        for each in self.inputs:
            if _within(self.output, each.source) or _within(self.store, each.source):
                raise ValueError(f"the store and the output must lie outside the input folder {each.source}.")
        return self


def _within(address: str, folder: str) -> bool:
    return f"{address.rstrip('/')}/".startswith(f"{folder.rstrip('/')}/")


def read_job(path: str | os.PathLike[str]) -> Job:
    try:
        document = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the job file {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}.") from None
    try:
        return Job.model_validate(document, context={"folder": Path(path).absolute().parent})
    except ValidationError as error:
        # A value that fits no member of a union is reported once for each.
        problems: dict[str, str] = {}
        for found in error.errors():
            problems.setdefault(*_describe(found))
        # The original is not chained, because it quotes the values, which may be credentials.
        raise InputError("\n".join(f"{path}{where}: {what}" for where, what in problems.items())) from None


def _describe(error: Mapping[str, Any]) -> tuple[str, str]:
    """Where in the file one of pydantic's errors is, and what to say."""
    section, where, rest = _section_of(error["loc"])
    key = str(rest[0]) if rest else ""
    if error["type"] == "extra_forbidden":
        what = f"unknown key. {advice_on_key(key, list(section.model_fields))}"
    elif error["type"] == "missing":
        what = "this key is required."
    elif error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        key, what = "run", f"must be one of: {', '.join(STEPS)}."
    elif error["type"] == "list_type" and not where and key in ("inputs", "steps"):
        what = f"write each as a [[{key}]] table."
    else:
        what = error["msg"].removeprefix("Value error, ").rstrip(".") + "."
    return where + (f', "{key}"' if key else ""), what


def _section_of(location: tuple[Any, ...]) -> tuple[type[Section], str, tuple[Any, ...]]:
    match location:
        case ("steps", int(index), str(run), *rest):
            return STEPS[run], f", step {index + 1} ({run})", tuple(rest)
        case ("steps", int(index)):
            return Job, f", step {index + 1}", ()
        case ("inputs", int(index), *rest):
            return Input, f", input {index + 1}", tuple(rest)
        case ("dask", *rest):
            return Dask, ", [dask]", tuple(rest)
    return Job, "", location
