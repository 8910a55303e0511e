"""Reading a job file, and naming everything that is wrong with it at once."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, create_model, model_validator

from dcomp.base.options import declared
from dcomp.base.storage.files import StorageOptions
from dcomp.data.io.options import INGEST_OPTIONS, ReadOptions
from dcomp.data.store.intake.new_files import Inputs
from dcomp.data.table.kinds import COLUMNS, AnswerKind
from dcomp.data.table.selection.conditions import parse_conditions
from dcomp.errors import InputError
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.dask_cluster import ClusterOptions
from dcomp.fronts.commands.shared.wording import Mention, reword
from dcomp.fronts.jobs.gate import Gate
from dcomp.fronts.jobs.keys import Address, Conditions, Count, Section, advice_on_key, key_for
from dcomp.fronts.jobs.steps import STEPS, AnyStep, ScoreStep, Step
from dcomp.models.scoring.scores_by_kind import scores_for


class _Input(Section):
    """Files to take in. `Input` adds a key for each reading option that an ingest takes."""

    source: Address
    kind: AnswerKind | None = None
    # Records hold these two even where the file leaves them out, and a run compares its record with the last.
    strict: bool = False
    skip_bad: bool = False

    def to_ingest(self, carrying: list[str], storage_options: StorageOptions) -> Inputs:
        """The files and how to read them, so that the store gets the columns `carrying` too."""
        options = self.model_dump(exclude={"source"}, exclude_none=True)
        source = AnswerSource((self.source,), ReadOptions(**options, storage_options=storage_options))
        return Inputs([self.source], source.carrying(carrying).options)


_INPUT_KEYS: dict[str, Any] = {
    option.name: key_for(option)
    for option in declared(ReadOptions)
    if option.name in INGEST_OPTIONS and option.name not in _Input.model_fields
}


class _DaskSettings(Section):
    """Where and how the job runs, which has no effect on its results. `DaskSettings` adds the cluster's options."""

    performance_report: bool = False

    @property
    def cluster(self) -> ClusterOptions:
        return ClusterOptions(**self.model_dump(exclude={"performance_report"}))

    @model_validator(mode="after")
    def _check_one_cluster(self) -> Self:
        if self.cluster.scheduler and self.cluster.workers:
            raise ValueError("give scheduler to use a cluster, or workers to start one, not both.")
        return self


if TYPE_CHECKING:
    Input = _Input
    DaskSettings = _DaskSettings
else:
    Input = create_model("Input", __base__=_Input, **_INPUT_KEYS)
    DaskSettings = create_model(
        "DaskSettings",
        __base__=_DaskSettings,
        **{each.name: key_for(each) for each in declared(ClusterOptions)},
    )


class Job(Section):
    """A whole job file. docs/jobs.md explains its keys."""

    store: Address
    output: Address
    inputs: list[Input] = Field(default_factory=list)
    replace_changed: bool = False
    mirror: bool | None = None
    key: str | None = None
    overlap: Literal["votes", "once"] | None = None
    keep_runs: Count | None = None
    gate: Gate | None = None
    exclude_raters: list[str | int] = Field(default_factory=list)
    retire: list[str | int] | None = None
    where: Conditions | None = None
    cap_repeats: Count | None = None
    dask: DaskSettings = DaskSettings()
    steps: Annotated[list[Annotated[AnyStep, Field(discriminator="run")]], Field(min_length=1)]

    @property
    def parameters(self) -> dict[str, Any]:
        """Whatever may change the results. Keys that are not set are left out."""
        return self.model_dump(
            mode="json", exclude={"store", "output", "dask", "keep_runs"}, exclude_none=True
        )

    @property
    def columns_used(self) -> list[str]:
        """The columns that the steps choose or group answers by, other than those of the answers themselves."""
        of_steps = (text for step in self.steps for text in step.conditions(date.today()))
        conditions = parse_conditions([*(self.where or ()), *of_steps])
        names = [each.column for each in conditions] + [name for step in self.steps for name in step.groups]
        own = {"count", *(name for columns in COLUMNS.values() for name in columns)}
        return [name for name in dict.fromkeys(names) if name not in own]

    def reading_for(
        self, step: Step, version: int, today: date, storage_options: StorageOptions
    ) -> ReadOptions:
        """How a step reads the store. Its conditions add to the job's, and its cap replaces the job's."""
        return ReadOptions(
            version=version,
            exclude_raters=self.exclude_raters,
            where=parse_conditions([*(self.where or ()), *step.conditions(today)]),
            cap_repeats=step.cap_repeats or self.cap_repeats,
            storage_options=storage_options,
        )

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        for folder, times in Counter(step.folder for step in self.steps).items():
            if times > 1:
                raise ValueError(f'{times} steps would write to "{folder}". Give each its own name.')
        for position, step in enumerate(self.steps):
            step.check_after({each.run for each in self.steps[:position]})
            for kind in {each.kind for each in self.inputs if each.kind and isinstance(step, ScoreStep)}:
                scores_for(kind, getattr(step, "scores", None))
        return self

    @model_validator(mode="after")
    def _check_gate(self) -> Self:
        holds_out = bool(self.gate and self.gate.held_out)
        if holds_out and not any(step.run == "fit" for step in self.steps):
            raise ValueError("the gate's max_accuracy_drop judges spaces, and the job has no fit step.")
        judges = self.gate and (self.gate.quarantine or self.gate.max_batch_drop)
        if judges and not any(step.run == "fit" for step in self.steps):
            raise ValueError("batches are judged by a space, and the job has no fit step.")
        if not holds_out and any(getattr(step, "held_out", None) for step in self.steps):
            raise ValueError(
                "held_out needs a [gate] with max_accuracy_drop, which sets the questions aside."
            )
        if self.mirror and not self.inputs:
            raise ValueError("mirror needs [[inputs]] to follow.")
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


def with_keys(message: str) -> str:
    """The message for someone who wrote a job file: `skip_bad=True` becomes `skip_bad = true`."""
    sections: list[type[Section]] = [Job, Input, DaskSettings, Gate, *STEPS.values()]
    known = {key for section in sections for key in section.model_fields}

    def spell(mention: Mention) -> str | None:
        if not mention.options.keys() <= known:
            return None
        keys = [_as_toml(key, value) for key, value in mention.options.items() if value is not None]
        return (
            "\n".join(["In its [[inputs]]:", *keys])
            if mention.is_call
            else ", ".join(f"`{key}`" for key in keys)
        )

    return reword(message, spell)


def _as_toml(key: str, value: Any) -> str:
    if value is ...:
        return key
    # JSON writes text, numbers, truth values and lists as TOML does.
    return f"{key} = {json.dumps(value, ensure_ascii=False, default=str)}"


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
    """The table that an error is in, its name for the message, and the rest of the location within it."""
    match location:
        case ("steps", int(index), str(run), *rest):
            return STEPS[run], f", step {index + 1} ({run})", tuple(rest)
        case ("steps", int(index)):
            return Job, f", step {index + 1}", ()
        case ("inputs", int(index), *rest):
            return Input, f", input {index + 1}", tuple(rest)
        case ("gate", *rest):
            return Gate, ", [gate]", tuple(rest)
        case ("dask", *rest):
            return DaskSettings, ", [dask]", tuple(rest)
    return Job, "", location
