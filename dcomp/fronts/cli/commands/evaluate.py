import json
import math
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dcomp.errors import counted
from dcomp.fronts.cli.display import print_table, say
from dcomp.fronts.cli.options import with_source
from dcomp.fronts.workflows.answers import AnswerSource

if TYPE_CHECKING:
    import pandas as pd


def _candidates(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="What to evaluate; each may be repeated")


@with_source
def command(
    source: AnswerSource,
    space: Annotated[list[str] | None, _candidates("FILE.space", "A result of dcomp fit.")] = None,
    features: Annotated[
        list[str] | None, _candidates("FILE", "Features of the items, judged by their cosine.")
    ] = None,
    coordinates: Annotated[
        list[str] | None, _candidates("FILE", "A result of dcomp embed, or other points, judged by distance.")
    ] = None,
    tree: Annotated[list[str] | None, _candidates("DIR", "A result of dcomp cluster.")] = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The one that differences are taken from. By default, the first."),
    ] = None,
    reweight: Annotated[
        bool,
        typer.Option(
            "--reweight", help="Also learn weights for each file of features, and test them on other items."
        ),
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every figure.")] = False,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write every figure here.")] = None,
) -> None:
    """Say how many of the answers a space, features or a tree predict. Give answers that none was fitted to."""
    from dcomp.base.storage.redaction import without_credentials
    from dcomp.fronts.workflows.evaluate import evaluate

    def named(urls: list[str] | None) -> dict[str, str]:
        return {without_credentials(url): url for url in urls or ()}

    result = evaluate(
        source,
        space=named(space),
        features=named(features),
        coordinates=named(coordinates),
        tree=named(tree),
        baseline=baseline,
        reweight=reweight,
        out=out,
    )
    if as_json:
        print(
            json.dumps(
                json.loads(result.reset_index().to_json(orient="records", double_precision=15)), indent=2
            )
        )
    elif out != "-":
        _show(result, baseline or result.index[0])


def _show(result: "pd.DataFrame", baseline: str) -> None:
    first = result.iloc[0]
    columns = {
        "candidate": list(result.index),
        "accuracy": [_with_interval(row, "accuracy", ".1%") for _, row in result.iterrows()],
        "difference": [
            "" if name == baseline else _with_interval(row, "difference", "+.1%")
            for name, row in result.iterrows()
        ],
        "gain by weights": [
            _with_interval(row, "gain", "+.1%") for _, row in result.iterrows() if "gain" in row
        ],
        "log loss": [_with_interval(row, "log_loss", ".3f") for _, row in result.iterrows()],
    }
    shown = {heading: cells for heading, cells in columns.items() if any(cells)}
    chance = {
        "candidate": "chance",
        "accuracy": f"{first['chance']:.1%}",
        "log loss": f"{first['chance_log_loss']:.3f}",
    }
    print_table(
        f"On {counted(first['answers'], 'answer')}, with 95% intervals",
        list(shown),
        [*zip(*shown.values(), strict=True), [chance.get(heading, "") for heading in shown]],
        words=list(shown),
    )
    if "difference" in shown:
        say()
        say(
            f"A difference is in accuracy, from {baseline}. If its interval holds 0, the two cannot be told apart."
        )
    if first["repeated_answers"]:
        rows = [
            (name, f"{row['repeated_accuracy']:.1%}", _with_interval(row, "ceiling_share", ".0%"))
            for name, row in result.iterrows()
        ]
        rows += [
            ("ceiling, leaving one out", f"{first['ceiling_low']:.1%}", ""),
            ("ceiling, by majority", f"{first['ceiling_high']:.1%}", ""),
        ]
        print_table(
            f"On the {first['repeated_answers']:,} answers to repeated questions",
            ["candidate", "accuracy", "of the way from chance to the ceiling"],
            rows,
        )
        say()
        say(
            "People disagree, so no model can predict all. The best possible is expected between the two ceilings, "
            "and the range of a share comes from those two."
        )


def _with_interval(row: "pd.Series", measure: str, form: str) -> str:
    value, low, high = (row[f"{measure}{end}"] for end in ("", "_low", "_high"))
    if math.isnan(value):
        return ""
    return f"{value:{form}}" + ("" if math.isnan(low) else f" ({low:{form}} to {high:{form}})")
