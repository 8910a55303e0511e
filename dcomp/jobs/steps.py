"""The steps of a job: their keys, and what each writes. The keys follow the commands' options."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from dcomp.io.options import ReadOptions
from dcomp.io.writers import write_frame
from dcomp.jobs.fields import Address, Column, Count, Section
from dcomp.scoring.scores_by_kind import check_names
from dcomp.storage.files import StorageOptions
from dcomp.table.comparisons import Comparisons

Facts = dict[str, Any]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet"]


@dataclass(frozen=True)
class Context:
    """What the steps of one run share. `models` and `trees` have the URLs of those made so far."""

    answers: Comparisons
    storage_options: StorageOptions
    models: list[str] = field(default_factory=list)
    trees: list[str] = field(default_factory=list)


class Step(Section):
    run: str
    name: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")] | None = None

    @property
    def folder(self) -> str:
        return self.name or self.run

    @property
    def side_files(self) -> list[str | None]:
        """The files and folders, other than the store, that the result depends on."""
        return []

    def perform(self, context: Context, out: str) -> Facts:
        """Write the results under `out`, and give what the run's record should say of them."""
        raise NotImplementedError


class Score(Step):
    run: Literal["score"]
    scores: Annotated[list[str] | str, AfterValidator(lambda names: list(check_names(names)))] | None = None
    by: str | None = None
    exact_intervals: bool = False
    format: Format = "csv"

    def perform(self, context: Context, out: str) -> Facts:
        from dcomp.scoring.front import centrality
        from dcomp.scoring.selection import in_order

        scores = centrality(context.answers, self.scores, by=self.by, exact_intervals=self.exact_intervals)
        write_frame(
            in_order(scores).reset_index(),
            f"{out}/scores.{self.format}",
            storage_options=context.storage_options,
        )
        return {"rows": len(scores)}


class Cluster(Step):
    run: Literal["cluster"]
    # The other linkages choose their own questions, which a store cannot answer.
    linkage: Literal["regraft", "adds", "4al", "4kal"] = "regraft"
    init: Address | None = None
    clusters: Count | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.init]

    def perform(self, context: Context, out: str) -> Facts:
        from dcomp.hierarchy.estimator import Hierarchy
        from dcomp.io.item_files import read_initial_clusters
        from dcomp.io.tree_files import write_tree_folder

        reading = ReadOptions(storage_options=context.storage_options)
        init = None if self.init is None else read_initial_clusters(self.init, reading)
        model = Hierarchy(self.linkage, init=init, n_clusters=self.clusters).fit(context.answers)
        context.trees.append(f"{out}/tree.json")
        return write_tree_folder(model, out, storage_options=context.storage_options)


class Train(Step):
    run: Literal["train"]
    labels: Address
    label_columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    rounds: Count = 100_000
    votes: Literal["per-label", "shared"] = "per-label"
    learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.2
    holdout: Annotated[float, Field(gt=0, lt=1)] | None = None
    seed: Annotated[int, Field(ge=0)] = 0

    @property
    def side_files(self) -> list[str | None]:
        return [self.labels]

    def perform(self, context: Context, out: str) -> Facts:
        from dcomp.boosting.estimator import TripletBoost
        from dcomp.boosting.labels import among, split_labels
        from dcomp.io.item_files import read_labels
        from dcomp.metrics.labels import label_quality

        answers, options = context.answers, context.storage_options
        labels = read_labels(self.labels, self.label_columns, known=answers.items, storage_options=options)
        training, held_out = among(labels, answers.items), None
        if self.holdout:
            training, held_out = split_labels(training, self.holdout, random_state=self.seed)
        model = TripletBoost(
            self.rounds, votes=self.votes, learning_rate=self.learning_rate, random_state=self.seed
        )
        context.models.append(f"{out}/model.dcomp")
        model.fit(answers, training).save(context.models[-1], storage_options=options)
        facts: Facts = {"items": len(model.items_), "labels": len(model.classes_), "rounds": model.n_rounds_}
        if held_out is not None:
            scores = model.decision_function(answers, held_out.index.unique())
            facts["holdout"] = label_quality(held_out, scores, training).to_dict()
        return facts


class Predict(Step):
    run: Literal["predict"]
    model: Address | None = None
    items: Address | None = None
    top: Count = 1
    format: Format = "csv"

    @property
    def side_files(self) -> list[str | None]:
        return [self.model, self.items]

    def perform(self, context: Context, out: str) -> Facts:
        from dcomp.boosting.estimator import TripletBoost
        from dcomp.io.item_files import read_items

        answers, options = context.answers, context.storage_options
        model = TripletBoost.load(self.model or context.models[-1], storage_options=options)
        items = read_items(self.items, known=answers.items, storage_options=options) if self.items else None
        predictions = model.predict_top(answers, items, top=self.top)
        write_frame(predictions, f"{out}/predictions.{self.format}", storage_options=options)
        return {"rows": len(predictions), "unknown": int(predictions["label"].isna().sum())}


class Report(Step):
    run: Literal["report"]
    images: Address | None = None
    title: str | None = None

    @property
    def side_files(self) -> list[str | None]:
        return [self.images]

    def perform(self, context: Context, out: str) -> Facts:
        from dcomp.hierarchy.tree import Tree
        from dcomp.reporting.page import report

        options = context.storage_options
        tree = Tree.load(context.trees[-1], storage_options=options) if context.trees else None
        report(
            context.answers,
            f"{out}/report.html",
            images=self.images,
            title=self.title,
            tree=tree,
            storage_options=options,
        )
        return {}


STEPS: dict[str, type[Step]] = {
    "score": Score,
    "cluster": Cluster,
    "train": Train,
    "predict": Predict,
    "report": Report,
}
AnyStep = Annotated[Score | Cluster | Train | Predict | Report, Field(discriminator="run")]
