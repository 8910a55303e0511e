"""dcomp predict"""

from typing import Annotated

import typer

from dcomp.cli.options import Source, with_source


@with_source
def command(
    source: Source,
    model: Annotated[str, typer.Option(metavar="FILE", help="A model from dcomp train.")],
    items: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The items to predict. By default, all that were not trained on."),
    ] = None,
    top: Annotated[int, typer.Option(metavar="K", min=1, help="How many labels to give for each item.")] = 1,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="By default, standard output.")] = None,
    explain: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Write the comparisons that weighed most on each top label."),
    ] = None,
    explain_top: Annotated[
        int, typer.Option(metavar="K", min=1, help="How many of those for each item.")
    ] = 5,
) -> None:
    """Predict the labels of items from how they compare with a model's training items."""
    from dcomp.boosting.estimator import TripletBoost
    from dcomp.cli.overwriting import spare_inputs
    from dcomp.errors import warn
    from dcomp.io.item_files import read_items
    from dcomp.io.writers import destination, write_frame

    spare_inputs(reads=[*source.urls, items], writes=[out, explain])
    destination(out)
    destination(explain)
    booster, answers = TripletBoost.load(model), source.open()
    wanted = read_items(items, known=answers.items, encoding=source.options.encoding) if items else None
    predictions = booster.predict_top(answers, wanted, top=top)
    write_frame(predictions, out)
    if explain:
        write_frame(
            booster.explain(answers, wanted, top=explain_top),
            explain,
            id_columns=("item", "label", "near", "far"),
        )
    if unknown := int(predictions["label"].isna().sum()):
        warn(
            f"{unknown:,} of {predictions['item'].nunique():,} items are unknown, and have no label. They need "
            "more comparisons with pairs of training items, or the model needs more rounds."
        )
