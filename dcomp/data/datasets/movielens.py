"""MovieLens (Harper and Konstan, "The MovieLens Datasets: History and Context", 2015), from a user's own copy."""

import csv
import posixpath
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import pandas as pd
from fsspec import AbstractFileSystem
from fsspec.implementations.zip import ZipFileSystem

from dcomp.base.arguments import plain_numbers
from dcomp.base.storage.files import StorageOptions, Url, locate
from dcomp.data.oracles.ratings import Ratings
from dcomp.errors import InputError

_GENRES_100K = (
    "unknown|Action|Adventure|Animation|Children's|Comedy|Crime|Documentary|Drama|Fantasy|Film-Noir|Horror|"
    "Musical|Mystery|Romance|Sci-Fi|Thriller|War|Western"
)
_NOT_GENRES = {"", "unknown", "(no genres listed)", "IMAX"}
_RATING_COLUMNS, _FILM_COLUMNS = ["user", "item", "rating"], ["item", "title", "genres"]


@dataclass(frozen=True)
class MovieLens:
    """The films with enough ratings.

    Attributes:
        oracle: answers comparisons of the films.
        genres: a list for each film that has any. IMAX is a format, and is left out.
        titles: by film.
        ratings: the rows of user, item and rating.
    """

    oracle: Ratings
    genres: pd.Series
    titles: pd.Series
    ratings: pd.DataFrame

    def __repr__(self) -> str:
        return f"<MovieLens: {len(self.ratings):,} ratings of {len(self.oracle.items):,} films>"


def _ratings(file: IO[bytes], **dialect: Any) -> pd.DataFrame:
    return pd.read_csv(file, **{"usecols": [0, 1, 2], "header": None} | dialect).set_axis(
        _RATING_COLUMNS, axis=1
    )


def _films(file: IO[bytes], **dialect: Any) -> pd.DataFrame:
    return pd.read_csv(file, keep_default_na=False, **dialect).set_axis(_FILM_COLUMNS, axis=1)


def _films_100k(file: IO[bytes]) -> pd.DataFrame:
    table = pd.read_csv(
        file, sep="|", header=None, encoding="latin-1", quoting=csv.QUOTE_NONE, keep_default_na=False
    )
    names = _GENRES_100K.split("|")
    flags = table.iloc[:, -len(names) :].to_numpy(int)
    genres = ["|".join(name for name, flag in zip(names, row, strict=True) if flag) for row in flags]
    return pd.DataFrame({"item": table[0], "title": table[1], "genres": genres})


class _Edition(NamedTuple):
    ratings_file: str
    films_file: str
    read_ratings: Callable[[IO[bytes]], pd.DataFrame]
    read_films: Callable[[IO[bytes]], pd.DataFrame]


_EDITIONS = [
    _Edition("ratings.csv", "movies.csv", lambda file: _ratings(file, header=0), _films),
    _Edition(
        "ratings.dat",
        "movies.dat",
        # The fast parser takes one character, so "::" is two separators around an empty cell.
        lambda file: _ratings(file, sep=":", usecols=[0, 2, 4]),
        lambda file: _films(file, sep="::", header=None, engine="python", encoding="latin-1"),
    ),
    _Edition("u.data", "u.item", lambda file: _ratings(file, sep="\t"), _films_100k),
]


@plain_numbers
def load_movielens(path: Url, *, min_ratings: int = 1, storage_options: StorageOptions = None) -> MovieLens:
    """Read the folder or zip file of MovieLens 100K, 1M or a CSV edition, from grouplens.org/datasets/movielens.

    Args:
        path: a path or URL.
        min_ratings: leave out the films with fewer ratings.
        storage_options: for the URL's file system.
    """
    filesystem, root = locate(path, storage_options)
    if not filesystem.exists(root):
        raise InputError(
            f"There is nothing at {path}. Download MovieLens from grouplens.org/datasets/movielens."
        )
    try:
        if filesystem.isdir(root):
            ratings, films = _read(filesystem, root)
        else:
            with filesystem.open(root, "rb") as file:
                ratings, films = _read(ZipFileSystem(file), "")
        oracle = Ratings(ratings, min_ratings=min_ratings)
    except zipfile.BadZipFile as error:
        raise InputError(
            f"{path} is neither a folder nor a whole zip file ({error}). Give one of those."
        ) from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    films = films[films["item"].isin(oracle.items)].set_index("item").sort_index()
    genres = films["genres"].map(
        lambda joined: [name for name in joined.split("|") if name not in _NOT_GENRES]
    )
    ratings = ratings[ratings["item"].isin(oracle.items)].reset_index(drop=True)
    return MovieLens(oracle, genres[genres.map(len) > 0], films["title"], ratings)


def _read(filesystem: AbstractFileSystem, root: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    files = set(filesystem.find(root, maxdepth=2))
    found = [
        (folder, edition)
        for folder in sorted({posixpath.dirname(name) for name in files})
        for edition in _EDITIONS
        if {posixpath.join(folder, edition.ratings_file), posixpath.join(folder, edition.films_file)} <= files
    ]
    if not found:
        expected = "; ".join(f"{edition.ratings_file} and {edition.films_file}" for edition in _EDITIONS)
        raise InputError(f"found no edition of MovieLens. It should hold one of: {expected}.")
    folder, edition = found[0]
    if folder != root and any(other != folder for other, _ in found):
        raise InputError("it holds several editions of MovieLens. Give the folder of one.")
    tables = []
    for name, read in (
        (edition.ratings_file, edition.read_ratings),
        (edition.films_file, edition.read_films),
    ):
        with filesystem.open(posixpath.join(folder, name), "rb") as file:
            try:
                tables.append(read(file))
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"{name} is not as GroupLens publishes it ({error}). Download it again."
                ) from None
    return tables[0], tables[1]
