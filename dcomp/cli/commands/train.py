"""dcomp train"""

from typing import Annotated

import typer

from dcomp.cli.display import print_table, say
from dcomp.cli.options import Source, with_source


@with_source
def command(
    source: Source,
    labels: Annotated[str, typer.Option(metavar="FILE", help="Items and their labels; join several with |.")],
    model: Annotated[str, typer.Option(metavar="FILE", help="Where to write the model.")],
    label_columns: Annotated[
        str | None, typer.Option(metavar="ITEM,LABEL", help="The two columns of the labels file.")
    ] = None,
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
    from dcomp.boosting.estimator import TripletBoost
    from dcomp.boosting.labels import among, split_labels
    from dcomp.cli.overwriting import spare_inputs
    from dcomp.errors import InputError, name_some
    from dcomp.io.item_files import read_labels
    from dcomp.io.writers import destination, write_frame
    from dcomp.metrics.labels import label_quality
    from dcomp.storage.files import locate

    # Refuse bad names now, not after the training.
    spare_inputs(reads=[*source.urls, labels], writes=[model, history])
    destination(history)
    filesystem, path = locate(model)
    if filesystem.isdir(path):
        raise InputError(f"{model} is a folder. Name a file for --model.")
    booster = (
        TripletBoost.load(warm_start).set_params(warm_start=True)
        if warm_start
        else TripletBoost(random_state=0)
    )
    given = {"votes": votes, "learning_rate": learning_rate, "random_state": seed}
    booster.set_params(**{name: value for name, value in given.items() if value is not None})
    booster.set_params(n_rounds=rounds, early_stopping_rounds=early_stopping)
    answers = source.open()
    training = read_labels(labels, label_columns, known=answers.items, encoding=source.options.encoding)
    training, held_out, checking = among(training, answers.items), None, None
    if holdout:
        training, held_out = split_labels(training, holdout, random_state=booster.random_state)
    if validation:
        training, checking = split_labels(training, validation, random_state=booster.random_state)

    booster.fit(answers, training, validation=checking, checkpoint=checkpoint).save(model)
    if history:
        write_frame(booster.history_.reset_index(), history)

    best = booster.history_.loc[booster.best_round_]
    say(f"Trained {booster.n_rounds_:,} rounds on {len(booster.items_):,} items.")
    say(f"Labels: {name_some(booster.classes_, 20)}")
    if booster.best_round_ < booster.n_rounds_:
        say(
            f"Predictions use the first {booster.best_round_:,} rounds, where the validation error was lowest."
        )
    say(f"Training Hamming loss: {best['loss']:.4f} (bound {best['bound']:.4f})")
    if checking is not None:
        say(f"Validation error: {best['validation_error']:.4f}")
    if held_out is not None:
        scores = booster.decision_function(answers, held_out.index.unique())
        quality = label_quality(held_out, scores, training)
        print_table(
            f"On {len(scores):,} held-out items, of which {scores.iloc[:, 0].isna().sum():,} are unknown",
            ["measure", *quality.columns],
            [(name, *(f"{value:.3f}" for value in values)) for name, values in quality.iterrows()],
        )
