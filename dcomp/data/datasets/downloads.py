"""Public data sets, downloaded once and checked against their SHA-256 sums."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

import pandas as pd

from dcomp.base.arguments import plain_numbers
from dcomp.data.io.readers.oracle_files import numbered_repeats
from dcomp.data.reading import read
from dcomp.data.table.comparisons import Comparisons
from dcomp.errors import DcompError, require

_ORIGIN = "https://raw.githubusercontent.com/mperrot/ComparisonHC/3bed0d9d445c2c5a89fe0f9fb22047aa7b23960c/resources/"
_FOLDERS_AT_ORIGIN = {"car/images/": "car/car_data_set_images/", "zoo/": ""}
_TIMEOUT_SECONDS = 30

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class Cars:
    """The survey's `answers`, the `path` of its file, and the folder of `images` (N.jpg is car N) if fetched."""

    answers: Comparisons
    path: Path
    images: Path | None


@dataclass(frozen=True)
class Zoo:
    """The animals' `features` and class `labels`, both indexed by name, and the `path` of their file."""

    features: pd.DataFrame
    labels: pd.Series
    path: Path


@plain_numbers
def fetch_car(*, images: bool = False, cache: Folder = None, mirror: str | None = None) -> Cars:
    """7,097 answers to "which of these three cars is the most central?", on 60 cars.

    From Kleindessner and von Luxburg, JMLR 18(58), 2017: please cite the paper.

    Args:
        images: also fetch the 60 pictures, which are in the public domain.
        cache: where files are kept. By default $DCOMP_DATA, else the user's cache folder.
        mirror: the URL of a copy of the `resources` folder of ComparisonHC, to download from instead.
    """
    pictures = [f"car/images/{car}.jpg" for car in range(1, 61)] if images else []
    path, *fetched = _fetch(["car/survey_data.csv", *pictures], cache, mirror)
    shown = [f"triplet_object_{option}" for option in (1, 2, 3)]
    answers = read(path, kind="most-central", columns=shown, choice="chosen_center", keep=["survey_round"])
    return Cars(answers, path, fetched[0].parent if images else None)


def fetch_zoo(*, cache: Folder = None, mirror: str | None = None) -> Zoo:
    """100 animals with 16 features, in 7 classes, from the UCI Machine Learning Repository.

    The file has two frogs; the second is "frog (2)". The arguments are those of `fetch_car`.
    """
    (path,) = _fetch(["zoo/zoo.csv"], cache, mirror)
    animals = pd.read_csv(path, index_col="animal_name")
    animals.index = pd.Index(numbered_repeats(animals.index), name="item")
    return Zoo(animals.drop(columns="class_type"), animals["class_type"].rename("label"), path)


def _fetch(names: Sequence[str], cache: Folder, mirror: str | None) -> list[Path]:
    pooch = require("pooch", "datasets")
    folder = Path(cache or os.environ.get("DCOMP_DATA") or pooch.os_cache("dcomp")).expanduser()
    lines = resources.files(__package__).joinpath("checksums.txt").read_text().splitlines()
    checksums = dict(line.split() for line in lines)
    download = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
    for name in names:
        path, url = folder / name, f"{(mirror or _ORIGIN).rstrip('/')}/{_at_origin(name)}"
        damaged = " The copy that is there has the wrong checksum." if path.exists() else ""
        try:
            pooch.retrieve(url, checksums[name], path.name, path.parent, downloader=download)
        except OSError as error:
            raise DcompError(
                f"Cannot download {url} ({type(error).__name__}). Fetch it another way and save it as {path}.{damaged}"
            ) from error
        except ValueError as error:
            raise DcompError(
                f"{url} gave a file with the wrong checksum. Try again, or save a good copy as {path}."
            ) from error
    return [folder / name for name in names]


def _at_origin(name: str) -> str:
    for ours, theirs in _FOLDERS_AT_ORIGIN.items():
        name = name.replace(ours, theirs)
    return name
