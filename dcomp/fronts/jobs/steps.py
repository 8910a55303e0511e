"""The steps of a job. Each declares its keys, which follow the command's options, and calls its workflow."""

import dataclasses
import json
import math
from datetime import date, timedelta
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self, get_args

from pydantic import AfterValidator, Field, model_validator

from dcomp.base.storage.json_text import json_text
from dcomp.data.io.writers import write_frame
from dcomp.fronts.jobs.answers import JobAnswers
from dcomp.fronts.jobs.keys import Address, Addresses, Column, Conditions, Count, Section
from dcomp.fronts.jobs.retiring import active_neighbors, active_rows, prune, ranked_again
from dcomp.fronts.workflows.answers import AnswerSource
from dcomp.models.scoring.scores_by_kind import check_names

if TYPE_CHECKING:
    from dcomp.fronts.jobs.running_scores import RunningScores
    from dcomp.models.space.estimator import Space

Facts = dict[str, Any]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet"]
Via = Literal["answers", "space", "auto"]
Seed = Annotated[int, Field(ge=0)]

_ITEMS_OF_A_DIMENSION = 10


class Made(NamedTuple):
    """A step's "model", "tree" or "space", and the answers that it was made from."""

    kind: str
    url: str
    answers: AnswerSource


@dataclasses.dataclass(frozen=True)
class Turn:
    """What a step is given when its turn comes.

    Attributes:
        answers: the store's version that the run is about, with the job's and the step's conditions.
        out: the folder for the step's results.
        made: what each earlier step of the run has made, by the step's name. The step adds its own.
        earlier: the step's folder in the last published run, if it may build on those results.
        earlier_facts: what that run's record says of the step.
        held_out: the share of the questions that the gate keeps out of every fit.
        running_scores: the sums that the job keeps from run to run.
        retired: the items that no result may list.
    """

    answers: JobAnswers
    out: str
    made: dict[str, Made]
    earlier: str | None
    earlier_facts: Facts
    held_out: float
    running_scores: "RunningScores"
    retired: tuple[str, ...]

    def side(self, *, held_out: bool) -> AnswerSource:
        """The answers to the questions that the gate holds out, or to the others."""
        return self.answers.but(share=self.held_out, held_out=held_out)

    @property
    def shown(self) -> AnswerSource:
        """The answers to the questions that show no retired item."""
        return self.answers.but(hidden=self.retired)

    def write(self, frame: Any, name: str, **options: Any) -> None:
        write_frame(frame, f"{self.out}/{name}", storage_options=self.answers.storage_options, **options)

    def all_made(self, kind: str) -> dict[str, str]:
        return {name: each.url for name, each in self.made.items() if each.kind == kind}

    def last_made(self, kind: str) -> str | None:
        return next(reversed(self.all_made(kind).values()), None)

    def space_of_these_answers(self) -> str | None:
        """One that was fitted under other conditions may lack items."""
        spaces = [each for each in self.made.values() if each.kind == "space"]
        return next((each.url for each in reversed(spaces) if each.answers == self.answers), None)


class Step(Section):
    """The keys that every step has."""

    run: str
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")] | None = None
    where: Conditions | None = None
    cap_repeats: Count | None = None
    last_days: Annotated[int, Field(ge=1, le=100_000)] | None = None
    date_column: Annotated[str, Field(pattern=r"^[^=!<>]+$")] | None = None

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        if self.date_column and not self.last_days:
            raise ValueError("date_column needs last_days.")
        return self

    def conditions(self, today: date) -> list[str]:
        """Those of `where`, and the start of the window of days."""
        if not self.last_days:
            return list(self.where or ())
        return [*(self.where or ()), f"{self.date_column or 'date'}>={today - timedelta(self.last_days)}"]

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
        by = getattr(self, "by", None)
        return [by] if isinstance(by, str) else by or []

    def options(self, **changes: Any) -> dict[str, Any]:
        """The step's own keys that are set, as arguments for its workflow, with `changes` in their place."""
        return self.model_dump(exclude={*Step.model_fields, "format"}, exclude_none=True) | changes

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
    via: Via | None = None
    format: Format = "csv"

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.score import score, write_scores

        out, kept = f"{turn.out}/scores.{self.format}", None
        if not self.exact_intervals and self.via in (None, "answers"):
            kept = turn.running_scores.score(self.folder, turn.answers.options, self.scores, self.groups)
        scores = active_rows(
            score(turn.answers, **self.options()) if kept is None else kept.frame, turn.retired
        )
        write_scores(scores, out, turn.answers)
        return {"rows": len(scores)} | ({} if kept is None else {"files_read": kept.files_read})


class Cluster(Step):
    run: Literal["cluster"]
    # The other linkages choose their own questions, which a store cannot answer.
    linkage: Literal["regraft", "adds", "4al", "4kal"] = "regraft"
    init: Address | None = None
    clusters: Count | Literal["auto"] | None = None
    via: Via | None = None
    resamples: Count | None = None
    resample_by: Literal["question", "rater"] | None = None
    seed: Seed | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.init]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.cluster import cluster, write_tree_folder

        turn.made[self.folder] = Made("tree", f"{turn.out}/tree.json", turn.answers)
        model, summary = cluster(turn.answers, out=turn.out, **self.options())
        if not turn.retired:
            return summary
        prune(model, turn.retired)
        return write_tree_folder(model, turn.out, storage_options=turn.answers.storage_options)


class Train(Step):
    run: Literal["train"]
    labels: Address
    label_columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    via: Via | None = None
    features: Addresses | None = None
    rounds: Count = 100_000
    votes: Literal["per-label", "shared"] = "per-label"
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.2
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    warm_start: bool | None = None
    seed: Seed = 0

    @model_validator(mode="after")
    def _check_holdout(self) -> Self:
        if self.holdout and self.warm_start:
            raise ValueError(
                "give holdout or warm_start: an earlier model may have seen today's held-out items."
            )
        return self

    @property
    def side_files(self) -> list[str | None]:
        return [self.labels, *(self.features or ())]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.classify import train

        url = f"{turn.out}/model.dcomp"
        turn.made[self.folder] = Made("model", url, turn.answers)
        options = self.options(warm_start=None)
        # Each warm start adds a tenth of the rounds, so the model starts afresh before it has twice as many.
        rounds = turn.earlier_facts.get("rounds", 0) + math.ceil(self.rounds / 10)
        if self.warm_start and turn.earlier and rounds <= 2 * self.rounds:
            options |= {"warm_start": f"{turn.earlier}/model.dcomp", "rounds": rounds}
        model, _, quality = train(turn.answers, model=url, **options)
        facts: Facts = {"items": len(model.items_), "labels": len(model.classes_), "rounds": model.n_rounds_}
        facts |= {"via": model.via_, "via_reason": model.via_reason_}
        facts |= {"warm_start": options["warm_start"] is not None} if self.warm_start else {}
        return facts if quality is None else facts | {"holdout": quality.to_dict()}


class Predict(Step):
    run: Literal["predict"]
    model: Address | None = None
    items: Address | None = None
    features: Addresses | None = None
    top: Count = 1
    probabilities: bool | None = None
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [self.model, self.items, *(self.features or ())]

    def check_after(self, earlier: set[str]) -> None:
        if not (self.model or "train" in earlier):
            raise ValueError("a predict step needs a model, or a train step before it.")

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.classify import predict

        options = self.options(model=self.model or turn.last_made("model"))
        predictions = predict(turn.answers, out=f"{turn.out}/predictions.{self.format}", **options)
        if turn.retired:
            predictions = active_rows(predictions, turn.retired)
            turn.write(predictions, f"predictions.{self.format}")
        return {"rows": len(predictions), "unknown": int(predictions["label"].isna().sum())}


class Report(Step):
    run: Literal["report"]
    images: Address | None = None
    title: str | None = None
    by: str | None = None
    via: Via | None = None
    name_raters: bool | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.images]

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.report import report

        options = self.options(tree=turn.last_made("tree"), space=turn.space_of_these_answers())
        report(turn.shown, out=f"{turn.out}/report.html", rater_key=f"{turn.out}/rater-key.csv", **options)
        return {}


class Compare(Step):
    run: Literal["compare"]
    by: str
    permutations: Count = 1000
    seed: Seed = 0

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.compare import compare

        # The comparison lists every item of its space.
        space = None if turn.retired else turn.space_of_these_answers()
        found = compare(turn.shown, out=turn.out, **self.options(space=space))
        return {"differ": found.differ, "p_value": found.p_value}


class Fit(Step):
    run: Literal["fit"]
    features: Addresses = Field(default_factory=list)
    dim: Count | Literal["auto"] = "auto"
    nonnegative: bool = False
    by: str | None = None
    similarity: Literal["auto", "distance", "dot"] = "auto"
    prior_weight: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    warm_start: bool = False
    seed: Seed = 0
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [*self.features]

    def fit(self, answers: AnswerSource, url: str, earlier: str | None = None) -> "Space":
        from dcomp.fronts.workflows.space import fit

        return fit(answers, out=url, **self.options(warm_start=earlier))

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.space import dimension_table, space_facts

        url = f"{turn.out}/model.space"
        turn.made[self.folder] = Made("space", url, turn.answers)
        earlier = f"{turn.earlier}/model.space" if self.warm_start and turn.earlier else None
        space = self.fit(turn.side(held_out=False), url, earlier)
        turn.write(
            active_rows(space.embedding_.rename_axis("item"), turn.retired), f"coordinates.{self.format}"
        )
        if self.nonnegative:
            top = active_rows(dimension_table(space, _ITEMS_OF_A_DIMENSION + len(turn.retired)), turn.retired)
            turn.write(ranked_again(top, "dimension", _ITEMS_OF_A_DIMENSION), f"dimensions.{self.format}")
        return space_facts(space) | {"warm_start": earlier is not None}


class Similar(Step):
    run: Literal["similar"]
    space: Address | None = None
    items: Address | None = None
    top: Count = 10
    min_answers: Annotated[int, Field(ge=0)] | None = None
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [self.space, self.items]

    def check_after(self, earlier: set[str]) -> None:
        if not (self.space or "fit" in earlier):
            raise ValueError("a similar step needs a space, or a fit step before it.")
        if self.where or self.cap_repeats or self.last_days:
            raise ValueError("a similar step reads no answers. Give where and cap_repeats to the fit step.")

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.space import similar
        from dcomp.models.space.estimator import Space

        options = self.options(space=self.space or turn.last_made("space"))
        found = similar(reading=turn.answers.side_options, out=f"{turn.out}/similar.{self.format}", **options)
        if turn.retired:
            space = Space.load(options["space"], storage_options=turn.answers.storage_options)
            found = active_neighbors(space, found, turn.retired, self.top, self.min_answers)
            turn.write(found, f"similar.{self.format}", id_columns=("item", "neighbor"))
        return {"rows": len(found)}


class Evaluate(Step):
    run: Literal["evaluate"]
    space: Addresses = Field(default_factory=list)
    features: Addresses = Field(default_factory=list)
    coordinates: Addresses = Field(default_factory=list)
    tree: Addresses = Field(default_factory=list)
    baseline: str | None = None
    reweight: bool = False
    held_out: bool | None = None
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [*self.space, *self.features, *self.coordinates, *self.tree]

    def check_after(self, earlier: set[str]) -> None:
        if not (self.side_files or earlier & {"fit", "cluster"}):
            raise ValueError(
                "an evaluate step needs something to evaluate, or a fit or cluster step before it."
            )

    def perform(self, turn: Turn) -> Facts:
        from dcomp.fronts.workflows.evaluate import evaluate

        candidates: dict[str, Any] = {
            kind: turn.all_made(kind) | {self._name_of(url, turn): url for url in getattr(self, kind)}
            for kind in ("space", "features", "coordinates", "tree")
        }
        out = f"{turn.out}/evaluation.{self.format}"
        result = evaluate(
            turn.side(held_out=True) if self.held_out else turn.answers,
            out=out,
            baseline=self.baseline,
            reweight=self.reweight,
            **candidates,
        )
        return {"candidates": json.loads(result.to_json(orient="index"))}

    def _name_of(self, url: str, turn: Turn) -> str:
        """The last part of the address, unless another file or a step has that name."""
        name = PurePath(url).name
        others = [*turn.made, *(PurePath(other).name for other in self.side_files if other and other != url)]
        return url if name in others else name


class Info(Step):
    run: Literal["info"]
    exact: bool = False

    def perform(self, turn: Turn) -> Facts:
        from dcomp.base.storage.files import write_whole
        from dcomp.fronts.workflows.info import info

        found, storage_options = info(turn.answers, exact=self.exact), turn.answers.storage_options
        facts = found.description.to_dict()
        with write_whole(f"{turn.out}/info.json", storage_options) as file:
            file.write(json_text(facts, indent=2).encode() + b"\n")
        if found.raters is not None:
            turn.write(found.raters.reset_index(), "raters.csv")
        return {"signal": facts["signal"]} if "signal" in facts else {}


AnyStep = Info | Score | Cluster | Train | Predict | Report | Fit | Similar | Evaluate | Compare
STEPS: dict[str, type[Step]] = {
    get_args(step.model_fields["run"].annotation)[0]: step for step in get_args(AnyStep)
}
