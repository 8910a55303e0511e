"""A space's files, whose header lists their arrays. See docs/model-format.md."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from dcomp.storage.array_files import ArrayFile, Arrays, Content, Header
from dcomp.storage.files import StorageOptions, Url

FORMAT = 1
SPACE = ArrayFile("space", FORMAT, "dcomp fit or Space.save", "fit anew")
CHECKPOINT = SPACE._replace(tag="space-checkpoint", made_by="an earlier run of this fit")


def is_space_file(url: Url, storage_options: StorageOptions = None) -> bool:
    return SPACE.is_at(url, storage_options)


def write_archive(
    kind: ArrayFile, header: Mapping[str, Any], arrays: Arrays, url: Url, storage_options: StorageOptions
) -> None:
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for name, array in arrays.items()
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    kind.write(FORMAT, {**header, "arrays": layout}, arrays.values(), url, storage_options)


def read_archive(
    kind: ArrayFile, build: Callable[[Header, Arrays], Content], url: Url, storage_options: StorageOptions
) -> Content:
    """`build(header, arrays)`, which raises a ValueError if they do not fit each other."""
    return kind.read(itemgetter("arrays"), build, url, storage_options)
