"""Thumbnails of items, from a folder or from the caller's arrays."""

from __future__ import annotations

import contextlib
import io
import itertools
import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL import Image, ImageOps

from dcomp.base.storage.failures import MissingFileError, explained, kind_of
from dcomp.base.storage.files import address_of, locate
from dcomp.data.table.ids import plain_spelling
from dcomp.errors import InputError, name_some, warn

Pixels = NDArray[np.uint8]
Images = str | os.PathLike[str] | Mapping[Any, Any] | NDArray[Any]

_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "TIFF", "WEBP")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".bmp", ".tif", ".tiff", ".webp")


class Pictures:
    """Finds the picture of an item.

    `images` is a folder whose files are named after the items, a mapping from item to an array
    or a path, or an array of pictures that whole-number items index.
    """

    def __init__(self, images: Images, storage_options: Mapping[str, Any] | None = None) -> None:
        self._storage_options = storage_options
        self._sources: Any = images
        if isinstance(images, str | os.PathLike):
            self._sources = _files_by_name(os.fspath(images), storage_options)
        elif isinstance(images, np.ndarray):
            self._sources = dict(enumerate(images))
        elif not hasattr(images, "get"):
            raise InputError(
                f"images is a {type(images).__name__}. Pass a folder, a mapping from item to "
                "array or path, or an array of pictures."
            )

    def thumbnails(self, items: Iterable[Any], size: int | Sequence[int]) -> list[Pixels]:
        """Grey or RGB pixels, at most `size` a side, or each its own. Failures get a placeholder and a warning."""
        found, missing, unreadable = [], [], []
        for item, side in zip(items, itertools.repeat(size) if isinstance(size, int) else size, strict=False):
            source = self._sources.get(item)
            if source is None:
                source = self._sources.get(str(item))
            pixels = None if source is None else self._read(source, side)
            if source is None:
                missing.append(item)
            elif pixels is None:
                unreadable.append(item)
            found.append(placeholder() if pixels is None else pixels)
        if missing:
            warn(
                f"No image for {name_some(missing)}: showing a placeholder. "
                "Name each image after its item, such as 17.jpg for item 17."
            )
        if unreadable:
            warn(
                f"Cannot read the image of {name_some(unreadable)}: showing a placeholder. "
                f"Use {', '.join(_FORMATS)}, or an array of grey, RGB or RGBA values."
            )
        return found

    def _read(self, source: Any, size: int) -> Pixels | None:
        if isinstance(source, str | os.PathLike):
            source = _decode(os.fspath(source), size, self._storage_options)
        elif hasattr(source, "convert"):
            source = _as_array(source)
        try:
            return thumbnail(np.asarray(source), size)
        except (TypeError, ValueError):
            return None


def largest_box(thumbnails: Iterable[Pixels]) -> NDArray[np.float64]:
    """The width and height that hold any of the pictures, if each one's longer side is 1."""
    return np.asarray(
        np.max([np.divide(pixels.shape[1::-1], max(pixels.shape[:2])) for pixels in thumbnails], axis=0)
    )


def placeholder() -> Pixels:
    """A grey square, crossed out."""
    cross = np.eye(32, dtype=np.bool_) | np.eye(32, dtype=np.bool_)[::-1]
    return np.where(cross, 150, 228).astype(np.uint8)


def _files_by_name(folder: str, storage_options: Mapping[str, Any] | None) -> dict[str, str]:
    # Names are looked up in a listing, never joined into a path, so no id can leave the folder.
    fs, root = locate(folder, storage_options)
    if kind_of(fs, root, folder) != "directory":
        raise InputError(f"{folder} is not a folder. Give the folder that holds the items' images.")
    paths = [path for path in fs.find(root) if path.lower().endswith(_SUFFIXES)]
    files: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (path.count("/"), path)):
        for name in (path[len(root) :].lstrip("/"), posixpath.basename(path)):
            for key in (name, posixpath.splitext(name)[0]):
                files.setdefault(key, address_of(path, fs, folder))
    # Ids are read in one spelling, where a file's name may have a no-break space or a separate accent.
    names = plain_spelling(pa.array([name.encode(errors="replace") for name in files], pa.string()))
    return dict(zip(names.to_pylist(), files.values(), strict=True)) | files


def _opened(url: str, storage_options: Mapping[str, Any] | None) -> IO[bytes]:
    """A server that fails is an error, where a missing or damaged picture only gets a placeholder."""
    fs, path = locate(url, storage_options)
    if "://" not in url:
        return open(path, "rb")
    with contextlib.suppress(MissingFileError), explained("read", url, storage_options):
        return io.BytesIO(fs.cat_file(path))
    raise FileNotFoundError(path)


def _decode(url: str, size: int, storage_options: Mapping[str, Any] | None) -> NDArray[Any] | None:
    try:
        with _opened(url, storage_options) as file, Image.open(file, formats=_FORMATS) as image:
            # A JPEG decodes much faster at a fraction of its size. Reducing fails on 16-bit images.
            image.draft(None, (2 * size, 2 * size))
            image.thumbnail((size, size), reducing_gap=None)
            return _as_array(ImageOps.exif_transpose(image))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None


def _as_array(image: Any) -> NDArray[Any]:
    # Converting 16-bit and float images would clip them to white.
    return np.asarray(image if image.mode[0] in "IF" else image.convert("RGBA"))


def thumbnail(array: NDArray[Any], size: int) -> Pixels:
    """Grey or RGB bytes on white, averaged down to at most `size` pixels a side."""
    values: NDArray[Any] = np.atleast_3d(array).astype(np.float32)
    if array.ndim not in (2, 3) or values.shape[2] not in (1, 3, 4) or not values.size:
        raise ValueError("not a picture")
    if array.dtype != np.uint8:
        values = np.nan_to_num(values, posinf=0, neginf=0)
        values -= min(values.min(), 0)
        top = max(values.max(), 1)
        # Grey values come in any range (0 to 16, 16 bits); colours in 0 to 1 or 0 to 255.
        values *= 255 / (top if top == 1 or values.shape[2] == 1 else max(top, 255))
    if values.shape[2] == 4:
        values = 255 - (255 - values[..., :3]) * values[..., 3:] / 255
    shrink = max(values.shape[:2]) / size
    if shrink > 1:
        for _ in range(2):
            edges = np.linspace(0, len(values), max(round(len(values) / shrink), 1) + 1).astype(int)
            values = np.add.reduceat(values, edges[:-1]) / np.diff(edges)[:, None, None]
            values = values.swapaxes(0, 1)
    pixels: Pixels = values.round().astype(np.uint8)
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels
