"""A space's files, whose header lists their arrays. See docs/model-format.md."""

from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from dcomp.base.storage.array_files import ArrayFile, Arrays, Content, Header, Pieces
from dcomp.base.storage.files import Url

SPACE = ArrayFile("space", 2, "dcomp fit or Space.save", "fit anew")
CHECKPOINT = SPACE._replace(tag="space-checkpoint", newest=2, made_by="an earlier run of this fit")


def archive_pieces(kind: ArrayFile, header: Mapping[str, Any], arrays: Arrays) -> Pieces:
    arrays = {
        name: np.ascontiguousarray(array, array.dtype.newbyteorder("<")) for name, array in arrays.items()
    }
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    return kind.pieces(kind.newest, {**header, "arrays": layout}, arrays.values())


def parse_archive(
    kind: ArrayFile, build: Callable[[Header, Arrays], Content], content: bytes, url: Url
) -> Content:
    """`build(header, arrays)`, which raises a ValueError if they do not fit each other."""
    return kind.parse(itemgetter("arrays"), build, content, url)
