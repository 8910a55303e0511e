"""The steps of a job. Each declares its keys, which follow the command's options, and calls its workflow."""

import dataclasses
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from dcomp.jobs.keys import Address, Column, Conditions, Count, Section
from dcomp.scoring.scores_by_kind import check_names
from dcomp.workflows.answers import AnswerSource

Facts = dict[str, Any]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet"]
Seed = Annotated[int, Field(ge=0)]


@dataclasses.dataclass(frozen=True)
class Turn:
    """What a step is given when its turn comes.

    Attributes:
        answers: the store's version that the run is about, with the job's and the step's conditions.
        out: the folder for the step's results.
        made: the URL of the last "model" and "tree" that this run has made. The step adds its own.
    """

    answers: AnswerSource
    out: str
    made: dict[str, str]


class Step(Section):
    """The keys that every step has."""

    run: str
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")] | None = None
    where: Conditions | None = None
    cap_repeats: Count | None = None

    @property
    def folder(self) -> str:
        return self.name or self.run

    @property
    def side_files(self) -> list[str | None]:
        """The files and folders, other than the store, that the result depends on."""
        return []

    @property
    def groups(self) -> list[str]:
        """The columns that the step groups answers by."""
        return []

    def options(self) -> dict[str, Any]:
        """The step's own keys that are set, as arguments for its workflow."""
        return self.model_dump(exclude={*Step.model_fields, "format"}, exclude_none=True)

    def check_after(self, earlier: set[str]) -> None:
        """Raise a `ValueError` if the step needs a result that steps of these kinds do not make."""

    def perform(self, turn: Turn) -> Facts:
        """Write the results, and give what the run's record should say of them."""
        raise NotImplementedError


class Score(Step):
    run: Literal["score"]
    scores: Annotated[list[str] | str, AfterValidator(lambda names: list(check_names(names)))] | None = None
    by: list[str] | str | None = None
    exact_intervals: bool = False
    format: Format = "csv"

    @property
    def groups(self) -> list[str]:
        return [self.by] if isinstance(self.by, str) else self.by or []

    def perform(self, turn: Turn) -> Facts:
        from dcomp.workflows.score import score

        return {"rows": len(score(turn.answers, out=f"{turn.out}/scores.{self.format}", **self.options()))}


class Cluster(Step):
    run: Literal["cluster"]
    # The other linkages choose their own questions, which a store cannot answer.
    linkage: Literal["regraft", "adds", "4al", "4kal"] = "regraft"
    init: Address | None = None
    clusters: Count | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.init]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.workflows.cluster import cluster

        turn.made["tree"] = f"{turn.out}/tree.json"
        return cluster(turn.answers, out=turn.out, **self.options()).summary


class Train(Step):
    run: Literal["train"]
    labels: Address
    label_columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    rounds: Count = 100_000
    votes: Literal["per-label", "shared"] = "per-label"
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.2
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    seed: Seed = 0

    @property
    def side_files(self) -> list[str | None]:
        return [self.labels]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.workflows.classify import train

        turn.made["model"] = f"{turn.out}/model.dcomp"
        model, _, quality = train(turn.answers, model=turn.made["model"], **self.options())
        facts: Facts = {"items": len(model.items_), "labels": len(model.classes_), "rounds": model.n_rounds_}
        return facts if quality is None else facts | {"holdout": quality.to_dict()}


class Predict(Step):
    run: Literal["predict"]
    model: Address | None = None
    items: Address | None = None
    top: Count = 1
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [self.model, self.items]

    def check_after(self, earlier: set[str]) -> None:
        if not (self.model or "train" in earlier):
            raise ValueError("a predict step needs a model, or a train step before it.")

    def perform(self, turn: Turn) -> Facts:
        from dcomp.workflows.classify import predict

        options = self.options() | {"model": self.model or turn.made["model"]}
        predictions = predict(turn.answers, out=f"{turn.out}/predictions.{self.format}", **options)
        return {"rows": len(predictions), "unknown": int(predictions["label"].isna().sum())}


class Report(Step):
    run: Literal["report"]
    images: Address | None = None
    title: str | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.images]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.workflows.report import report

        report(turn.answers, out=f"{turn.out}/report.html", tree=turn.made.get("tree"), **self.options())
        return {}


AnyStep = Score | Cluster | Train | Predict | Report
STEPS: dict[str, type[Step]] = {
    get_args(step.model_fields["run"].annotation)[0]: step for step in get_args(AnyStep)
}
