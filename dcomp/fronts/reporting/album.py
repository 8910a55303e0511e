"""The page's pictures: each is stored once, and all together fit a budget of bytes."""

import base64
import io
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from dcomp.fronts.plot.pictures import Pictures, Pixels, largest_box

_SIDES = (160, 128, 96, 64, 48)
_MOST_LARGE, _MOST_PICTURES = 200, 10_000
# About what a photograph takes as a data URL.
_BYTES_A_PICTURE, _BYTES_A_PIXEL = 500, 0.3
_LARGEST_LOSSLESS = 32 * 32


class Album(NamedTuple):
    """Data URLs, and the width and height that hold any of the pictures if each one's longer side is 1."""

    addresses: Sequence[str] = ()
    box: Sequence[float] = (1, 1)


def album(pictures: Pictures, items: Sequence[Any], n_featured: int, budget: int) -> Album:
    """Pictures for as many of `items` as fit, from the first. The first `n_featured` are shown large."""
    items = items[: min(_MOST_PICTURES, max(budget, 0) // _BYTES_A_PICTURE)]
    fitting = (
        side for side in _SIDES if len(items) * (_BYTES_A_PICTURE + _BYTES_A_PIXEL * side**2) <= budget
    )
    side, n_large = next(fitting, _SIDES[-1]), min(n_featured, _MOST_LARGE)
    sides = [_SIDES[0] if at < n_large else side for at in range(len(items))]
    addresses, thumbnails = [], pictures.thumbnails(items, sides)
    for pixels in thumbnails:
        address = _data_url(pixels)
        budget -= len(address)
        if budget < 0:
            break
        addresses.append(address)
    return Album(addresses, largest_box(thumbnails).tolist()) if addresses else Album()


def _data_url(pixels: Pixels) -> str:
    """PNG keeps drawings sharp, and is used unless JPEG takes less than half of its room."""
    image, png, jpeg = Image.fromarray(pixels), io.BytesIO(), io.BytesIO()
    image.save(png, "PNG")
    kind, content = "png", png.getvalue()
    if image.width * image.height > _LARGEST_LOSSLESS:
        image.save(jpeg, "JPEG", quality=80, optimize=True)
        if 2 * jpeg.tell() < len(content):
            kind, content = "jpeg", jpeg.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
