"""The steps of a job. Each runs a command, whose options are its keys, and says what the record should hold."""

import dataclasses
import functools
import json
import math
import operator
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, create_model, model_validator

from dcomp.base.options import declared
from dcomp.base.storage.files import write_whole
from dcomp.base.storage.json_text import json_text
from dcomp.data.io.writers import write_frame
from dcomp.fronts.commands.cluster import ClusterCommand, space_in, write_tree_folder
from dcomp.fronts.commands.compare import CompareCommand
from dcomp.fronts.commands.evaluate import EvaluateCommand
from dcomp.fronts.commands.fit import FitCommand
from dcomp.fronts.commands.info import InfoCommand
from dcomp.fronts.commands.predict import PredictCommand
from dcomp.fronts.commands.report import ReportCommand
from dcomp.fronts.commands.scale import ScaleCommand
from dcomp.fronts.commands.score import ScoreCommand, ranked_scores
from dcomp.fronts.commands.shared.answers import AnswerSource
from dcomp.fronts.commands.shared.command import Command, given, urls_in
from dcomp.fronts.commands.shared.spaces import dimension_table, space_facts
from dcomp.fronts.commands.similar import SimilarCommand
from dcomp.fronts.commands.train import TrainCommand
from dcomp.fronts.jobs.answers import JobAnswers
from dcomp.fronts.jobs.keys import Address, Column, Conditions, Count, Section, key_for
from dcomp.fronts.jobs.retiring import active_neighbors, active_rows, prune, ranked_again
from dcomp.models.evidence.via import requested
from dcomp.models.scoring.scores_by_kind import check_names

if TYPE_CHECKING:
    import pandas as pd

    from dcomp.fronts.jobs.running_scores import RunningScores
    from dcomp.models.space.estimator import Space

Facts = dict[str, Any]
Format = Literal["csv", "tsv", "json", "jsonl", "parquet"]

_ITEMS_OF_A_DIMENSION = 10


class Made(NamedTuple):
    """A step's "model", "tree", "space" or "scale", and the answers and features that it was made from."""

    kind: str
    url: str
    answers: AnswerSource
    features: Sequence[str] = ()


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
        last: the step's folder in the last published run, even if it may not build on those results.
    """

    answers: JobAnswers
    out: str
    made: dict[str, Made]
    earlier: str | None
    earlier_facts: Facts
    held_out: float
    running_scores: "RunningScores"
    retired: tuple[str, ...]
    last: str | None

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

    def fit_of_these_answers(self) -> str | None:
        """The last `fit` step with the same conditions. A space that was fitted under others may lack items."""
        fits = reversed(self.all_made("space"))
        return next((name for name in fits if self.made[name].answers == self.answers), None)


class Step(Section):
    """The keys that every step has. A subclass declares only those that differ from its command's options.

    Attributes:
        command: what the step runs.
        recorded: the keys whose defaults a record holds even where the file leaves them out. A run compares its
            record with the last, so a further one would make every job run again after an upgrade.
        holds_still: whether it builds on its last results unless `warm_start` is false.
        former_defaults: what the records of earlier releases hold for keys that the file leaves out.
    """

    command: ClassVar[type[Command[Any]]]
    recorded: ClassVar[tuple[str, ...]] = ()
    holds_still: ClassVar[bool] = False
    former_defaults: ClassVar[dict[str, Any]] = {}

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
    def starts_warm(self) -> bool:
        asked: bool | None = getattr(self, "warm_start", None)
        return self.holds_still if asked is None else asked

    @property
    def side_files(self) -> list[str]:
        """The files and folders, other than the store, that the result depends on."""
        inputs = [each.name for each in _keyed(self.command) if each.metadata.get("reads")]
        return [url for name in inputs for url in urls_in(getattr(self, name))]

    @property
    def groups(self) -> list[str]:
        """The columns that the step groups answers by."""
        by = getattr(self, "by", None)
        return [by] if isinstance(by, str) else by or []

    def options(self, **changes: Any) -> dict[str, Any]:
        """The keys that are set, as options of the command, with `changes` in their place."""
        return given(**{each.name: getattr(self, each.name) for each in _keyed(self.command)} | changes)

    def space_from(self, turn: Turn) -> str | None:
        """The earlier step whose space this one is given."""
        takes_one = "space" in type(self).model_fields and "space" not in self.options()
        return turn.fit_of_these_answers() if takes_one else None

    def with_space(self, turn: Turn, **changes: Any) -> dict[str, Any]:
        """The `options`, with that step's space."""
        name = self.space_from(turn)
        return self.options(**changes) | ({"space": turn.made[name].url} if name else {})

    def check_after(self, earlier: set[str]) -> None:
        """Raise a `ValueError` if the step needs a result that steps of these kinds do not make."""

    def prepare(self, answers: JobAnswers, earlier: str) -> None:
        """Before any step runs, take what is needed from the results that this one may build on."""

    def perform(self, turn: Turn) -> Facts:
        """Write the results, and give what the run's record should say of them."""
        raise NotImplementedError


class ScoreStep(Step):
    command, recorded = ScoreCommand, ("exact_intervals",)
    scores: Annotated[list[str] | str, AfterValidator(lambda names: list(check_names(names)))] | None = None
    format: Format = "csv"

    def space_from(self, turn: Turn) -> str | None:
        """Counting needs no space, and each group gets one of its own."""
        return None if self.options().get("via") == "answers" or self.groups else super().space_from(turn)

    def perform(self, turn: Turn) -> Facts:
        score = ScoreCommand(source=turn.answers, **self.with_space(turn))
        found, facts = self._from_kept_sums(turn, score) or (score(), {})
        scores = active_rows(found, turn.retired)
        turn.write(ranked_scores(scores), f"scores.{self.format}")
        return {"rows": len(scores)} | {name: found.attrs[name] for name in ("via", "via_reason")} | facts

    def _from_kept_sums(self, turn: Turn, score: ScoreCommand) -> tuple["pd.DataFrame", Facts] | None:
        """The scores, if the command would count them too. The sums themselves show whether "auto" would."""
        way = requested(score.via)
        is_auto = way.name == "auto"
        if way.name == "space" or score.exact_intervals or (is_auto and score.space and not self.groups):
            return None
        kept = turn.running_scores.score(
            self.folder, turn.answers.options, self.scores, self.groups, cap=is_auto
        )
        if kept is None or (way := kept.counted.density.way if is_auto else way).name != "answers":
            return None
        kept.counted.warn()
        return kept.counted.result(way.announce()), {"files_read": kept.files_read}


class ClusterStep(Step):
    command, holds_still, former_defaults = ClusterCommand, True, {"linkage": "regraft"}
    # The other linkages choose their own questions, which a store cannot answer.
    linkage: Literal["auto", "regraft", "adds", "4al", "4kal"] | None = None
    warm_start: bool | None = None

    def prepare(self, answers: JobAnswers, earlier: str) -> None:
        """Steps on the same rows share one space, and another may be the first to need it."""
        evidence = answers.evidence(answers.open_table())
        evidence.earlier = evidence.earlier or space_in(earlier, answers.storage_options)

    def perform(self, turn: Turn) -> Facts:
        turn.made[self.folder] = Made("tree", f"{turn.out}/tree.json", turn.answers)
        options = self.with_space(turn, warm_start=None)
        cluster = ClusterCommand(
            source=turn.answers, out=turn.out, previous=turn.last, afresh=turn.earlier is None, **options
        )
        model, summary = cluster()
        if turn.retired:
            prune(model, turn.retired)
            space, storage = model.space_ if "space" in summary else None, turn.answers.storage_options
            summary = write_tree_folder(model, turn.out, cluster.provenance(), space, storage_options=storage)
        return summary | {"warm_start": turn.earlier is not None}


class TrainStep(Step):
    command, recorded = TrainCommand, ("rounds", "votes", "learning_rate", "seed")
    label_columns: Annotated[list[Column], Field(min_length=2, max_length=2)] | None = None
    warm_start: bool | None = None

    @model_validator(mode="after")
    def _check_holdout(self) -> Self:
        if self.warm_start and "holdout" in self.options():
            raise ValueError(
                "give holdout or warm_start: an earlier model may have seen today's held-out items."
            )
        return self

    def space_from(self, turn: Turn) -> str | None:
        """A step that names features takes only a space that was fitted with just those."""
        name, options = super().space_from(turn), self.options()
        if name is None or options.get("via") == "answers":
            return None
        return name if options.get("features") in (None, [], turn.made[name].features) else None

    def perform(self, turn: Turn) -> Facts:
        url = f"{turn.out}/model.dcomp"
        turn.made[self.folder] = Made("model", url, turn.answers)
        train = TrainCommand(source=turn.answers, model=url, **self.with_space(turn, warm_start=None))
        if self.space_from(turn):
            train = dataclasses.replace(train, features=())
        # Each warm start adds a tenth of the rounds, so the model starts afresh before it has twice as many.
        rounds = turn.earlier_facts.get("rounds", 0) + math.ceil(train.rounds / 10)
        if self.warm_start and turn.earlier and rounds <= 2 * train.rounds:
            train = dataclasses.replace(train, warm_start=f"{turn.earlier}/model.dcomp", rounds=rounds)
        model, _, quality = train()
        facts: Facts = {"items": len(model.items_), "labels": len(model.classes_), "rounds": model.n_rounds_}
        facts |= {"via": model.via_, "via_reason": model.via_reason_}
        facts |= {"warm_start": train.warm_start is not None} if self.warm_start else {}
        return facts if quality is None else facts | {"holdout": quality.to_dict()}


class PredictStep(Step):
    command, recorded = PredictCommand, ("top",)
    model: Address | None = None
    format: Format = "csv"

    def check_after(self, earlier: set[str]) -> None:
        if not (self.model or "train" in earlier):
            raise ValueError("a predict step needs a model, or a train step before it.")

    def perform(self, turn: Turn) -> Facts:
        name, options = (
            f"predictions.{self.format}",
            self.options(model=self.model or turn.last_made("model")),
        )
        predictions = PredictCommand(source=turn.answers, out=f"{turn.out}/{name}", **options)()
        if turn.retired:
            predictions = active_rows(predictions, turn.retired)
            turn.write(predictions, name)
        return {"rows": len(predictions), "unknown": int(predictions["label"].isna().sum())}


class ReportStep(Step):
    command = ReportCommand

    def perform(self, turn: Turn) -> Facts:
        options = self.with_space(turn, tree=turn.last_made("tree"))
        out, rater_key = f"{turn.out}/report.html", f"{turn.out}/rater-key.csv"
        ReportCommand(source=turn.shown, out=out, rater_key=rater_key, **options)()
        return {}


class CompareStep(Step):
    command, recorded = CompareCommand, ("permutations", "seed")

    def space_from(self, turn: Turn) -> str | None:
        """The comparison lists every item of its space, so that must have no retired one."""
        return None if turn.retired else super().space_from(turn)

    def perform(self, turn: Turn) -> Facts:
        found = CompareCommand(source=turn.shown, out=turn.out, **self.with_space(turn))()
        return {"differ": found.differ, "p_value": found.p_value}


class FitStep(Step):
    command, recorded = FitCommand, ("features", "dim", "nonnegative", "similarity", "seed")
    holds_still, former_defaults = True, {"warm_start": False}
    warm_start: bool | None = None
    format: Format = "csv"

    def fit(self, answers: AnswerSource, url: str, earlier: str | None = None) -> "Space":
        return FitCommand(source=answers, out=url, **self.options(warm_start=earlier))()

    def perform(self, turn: Turn) -> Facts:
        url = f"{turn.out}/model.space"
        turn.made[self.folder] = Made("space", url, turn.answers, self.options()["features"])
        earlier = f"{turn.earlier}/model.space" if turn.earlier else None
        space = self.fit(turn.side(held_out=False), url, earlier)
        turn.write(
            active_rows(space.embedding_.rename_axis("item"), turn.retired), f"coordinates.{self.format}"
        )
        if space.nonnegative:
            top = active_rows(dimension_table(space, _ITEMS_OF_A_DIMENSION + len(turn.retired)), turn.retired)
            turn.write(ranked_again(top, "dimension", _ITEMS_OF_A_DIMENSION), f"dimensions.{self.format}")
        return space_facts(space) | given(warm_start=earlier is not None, gate_holdout=turn.held_out or None)


class ScaleStep(Step):
    command, recorded = ScaleCommand, ("plain", "seed")
    format: Format = "csv"

    def perform(self, turn: Turn) -> Facts:
        url = f"{turn.out}/model.scale"
        turn.made[self.folder] = Made("scale", url, turn.answers)
        out, misfits = (f"{turn.out}/{name}.{self.format}" for name in ("scores", "misfits"))
        scale = ScaleCommand(source=turn.shown, out=out, misfits=misfits, save=url, **self.options())()
        return {"rows": len(scale.scores_), "held_out": scale.held_out_, "misfits": len(scale.misfits_)}


class SimilarStep(Step):
    command, recorded = SimilarCommand, ("top",)
    space: Address | None = None
    format: Format = "csv"

    def check_after(self, earlier: set[str]) -> None:
        if not (self.space or "fit" in earlier):
            raise ValueError("a similar step needs a space, or a fit step before it.")
        if self.where or self.cap_repeats or self.last_days:
            raise ValueError("a similar step reads no answers. Give where and cap_repeats to the fit step.")

    def space_from(self, turn: Turn) -> str | None:
        return None if self.space else next(reversed(turn.all_made("space")))

    def perform(self, turn: Turn) -> Facts:
        name, options = f"similar.{self.format}", self.with_space(turn)
        similar = SimilarCommand(reading=turn.answers.side_options, out=f"{turn.out}/{name}", **options)
        found = similar()
        if turn.retired:
            space = similar.load_space(similar.space)
            found = active_neighbors(space, found, turn.retired, similar.top, similar.min_answers)
            turn.write(found, name, id_columns=("item", "neighbor"))
        return {"rows": len(found)}


class EvaluateStep(Step):
    command, recorded = EvaluateCommand, ("space", "features", "coordinates", "tree", "reweight")
    held_out: bool | None = None
    format: Format = "csv"

    def check_after(self, earlier: set[str]) -> None:
        if not (self.side_files or earlier & {"fit", "cluster", "scale"}):
            raise ValueError(
                "an evaluate step needs something to evaluate, or a fit, cluster or scale step before it."
            )

    def perform(self, turn: Turn) -> Facts:
        own = self.options()
        made = {
            kind: [*turn.all_made(kind).values(), *own.get(kind, ())] for kind in ("space", "tree", "scale")
        }
        result = EvaluateCommand(
            source=turn.side(held_out=True) if self.held_out else turn.answers,
            out=f"{turn.out}/evaluation.{self.format}",
            name_of=functools.partial(self._name_of, turn),
            **self.options(**made),
        )()
        return {"candidates": json.loads(result.to_json(orient="index"))}

    def _name_of(self, turn: Turn, url: str) -> str:
        """The step that made it. Or else the last part of the address, unless another file or a step has that name."""
        steps, name = {each.url: step for step, each in turn.made.items()}, PurePath(url).name
        others = [*turn.made, *(PurePath(other).name for other in self.side_files if other != url)]
        return steps.get(url, url if name in others else name)


class InfoStep(Step):
    command, recorded = InfoCommand, ("exact",)

    def perform(self, turn: Turn) -> Facts:
        description, raters = InfoCommand(source=turn.answers, **self.with_space(turn))()
        facts = description.to_dict()
        with write_whole(f"{turn.out}/info.json", turn.answers.storage_options) as file:
            file.write(json_text(facts, indent=2).encode() + b"\n")
        if raters is not None:
            turn.write(raters.reset_index(), "raters.csv")
        return {"signal": facts["signal"]} if "signal" in facts else {}


def _keyed(command: type[Command[Any]]) -> list[dataclasses.Field[Any]]:
    """The options that a job file may set. The job decides where results go."""
    return [each for each in declared(command) if each.metadata.get("job", "writes" not in each.metadata)]


def _with_keys(**steps: type[Step]) -> dict[str, type[Step]]:
    """Each step with its name as the key `run`, and a key for each option that it does not declare itself."""
    whole = {}
    for name, step in steps.items():
        keys: dict[str, Any] = {"run": (Literal[name], ...)}
        for option in _keyed(step.command):
            if option.name not in step.model_fields:
                keys[option.name] = key_for(option, recorded=option.name in step.recorded)
        whole[name] = create_model(step.__name__, __base__=step, **keys)
    return whole


STEPS = _with_keys(
    info=InfoStep,
    score=ScoreStep,
    cluster=ClusterStep,
    train=TrainStep,
    predict=PredictStep,
    report=ReportStep,
    fit=FitStep,
    similar=SimilarStep,
    evaluate=EvaluateStep,
    compare=CompareStep,
    scale=ScaleStep,
)
if TYPE_CHECKING:
    AnyStep = Step
else:
    AnyStep = functools.reduce(operator.or_, STEPS.values())
