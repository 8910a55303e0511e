from typing import Annotated

import typer

from dcomp.errors import counted, name_some
from dcomp.fronts.cli.display import print_table, say
from dcomp.fronts.cli.options import Features, with_source
from dcomp.fronts.workflows.answers import AnswerSource


@with_source
def command(
    source: AnswerSource,
    labels: Annotated[str, typer.Option(metavar="FILE", help="Items and their labels; join several with |.")],
    model: Annotated[str, typer.Option(metavar="FILE", help="Where to write the model.")],
    label_columns: Annotated[
        str | None, typer.Option(metavar="ITEM,LABEL", help="The two columns of the labels file.")
    ] = None,
    via: Annotated[
        str | None,
        typer.Option(
            metavar="WAY",
            help="answers: use them alone, as published. space: fit a similarity space, and use the answers that it "
            "infers. auto, the default: choose by held-out items.",
        ),
    ] = None,
    features: Features = None,
    rounds: Annotated[int, typer.Option(metavar="N", help="Rounds of boosting, in all.")] = 100_000,
    votes: Annotated[
        str | None,
        typer.Option(metavar="RULE", help="per-label (the default), or shared for the published rule."),
    ] = None,
    learning_rate: Annotated[
        float | None, typer.Option(metavar="RATE", help="Scales per-label votes. By default, 0.2.")
    ] = None,
    holdout: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Keep this share of the labelled items out, and test on it."),
    ] = None,
    validation: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Track the error on this share of the other labelled items."),
    ] = None,
    early_stopping: Annotated[
        int | None, typer.Option(metavar="N", help="Stop after N rounds without a lower validation error.")
    ] = None,
    warm_start: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Add rounds to this model, whose settings become the defaults."),
    ] = None,
    checkpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Keep progress here; the same command resumes from it.")
    ] = None,
    history: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the loss, its bound and the validation error by round."),
    ] = None,
    seed: Annotated[
        int | None,
        typer.Option(metavar="N", help="For the pairs drawn and the items set aside. By default, 0."),
    ] = None,
) -> None:
    """Train a TripletBoost classifier on comparisons and the labels of some items."""
    from dcomp.fronts.workflows.classify import train

    booster, scores, quality = train(
        source,
        labels=labels,
        model=model,
        label_columns=label_columns,
        via=via,
        features=features or (),
        rounds=rounds,
        votes=votes,
        learning_rate=learning_rate,
        holdout=holdout,
        validation=validation,
        early_stopping=early_stopping,
        warm_start=warm_start,
        checkpoint=checkpoint,
        history=history,
        seed=seed,
    )
    best = booster.history_.loc[booster.best_round_]
    say(f"Trained {counted(booster.n_rounds_, 'round')} on {len(booster.items_):,} items.")
    say(f"Labels: {name_some(booster.classes_, 20)}")
    if booster.best_round_ < booster.n_rounds_:
        say(
            f"Predictions use the first {counted(booster.best_round_, 'round')}, where the validation error was lowest."
        )
    say(f"Training Hamming loss: {best['loss']:.4f} (bound {best['bound']:.4f})")
    if booster.space_ is not None:
        say(f"The model holds a space of {counted(booster.space_.n_components_, 'dimension')}.")
    if validation:
        say(f"Validation error: {best['validation_error']:.4f}")
    if scores is not None and quality is not None:
        print_table(
            f"On {counted(len(scores), 'held-out item')}, with {scores.iloc[:, 0].isna().sum():,} unknown",
            ["measure", *quality.columns],
            [(name, *(f"{value:.3f}" for value in values)) for name, values in quality.iterrows()],
        )
