"""The page's pictures: each is stored once, and all together fit a budget of bytes."""

import base64
import io
from collections.abc import Iterable
from typing import Any

from PIL import Image

from dcomp.plot.pictures import Pictures, Pixels, thumbnail

_LARGE_SIZES = (160, 128, 96, 64, 48, 32)
_LARGE_BYTES = 4_000_000
_SMALL_SIZE = 48
_ALL_BYTES = 6_000_000


class Album:
    """Each `featured` item gets a picture, as large as fits. `others` get small ones while room lasts.

    Attributes:
        addresses: each item's picture, as a data URL.
        left_out: the number of items for which there was no room.
    """

    def __init__(self, pictures: Pictures | None, featured: Iterable[Any], others: Iterable[Any]) -> None:
        self.addresses: dict[Any, str] = {}
        self.left_out = 0
        self._links: dict[Any, str] = {}
        if pictures is None:
            return
        large = list(dict.fromkeys(featured))
        items = list(dict.fromkeys([*large, *others]))
        pixels = dict(zip(items, pictures.thumbnails(items, _LARGE_SIZES[0]), strict=True))
        for size in _LARGE_SIZES:
            self.addresses = {item: _data_url(thumbnail(pixels[item], size)) for item in large}
            used = sum(map(len, self.addresses.values()))
            if used <= _LARGE_BYTES:
                break
        for item in items[len(large) :]:
            address = _data_url(thumbnail(pixels[item], _SMALL_SIZE))
            used += len(address)
            if used > _ALL_BYTES:
                break
            self.addresses[item] = address
        self._links = {item: f"#p{number}" for number, item in enumerate(self.addresses)}
        self.left_out = len(items) - len(self.addresses)

    def __bool__(self) -> bool:
        return bool(self.addresses)

    def link(self, item: Any) -> str | None:
        """Where in the page the item's picture is stored, if it has one."""
        return self._links.get(item)


def _data_url(pixels: Pixels) -> str:
    png = io.BytesIO()
    Image.fromarray(pixels).save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()
