"""The stated limits on input. Each is set well above what surveys and spreadsheets produce."""

from dcomp.errors import InputError

MIB = 1 << 20

ROW_BYTES = 16 * MIB
"""The longest row of a text file, quoted line breaks included."""

COLUMNS = 200_000

WHOLE_BYTES = 512 * MIB
"""The largest JSON document, or unpacked workbook: neither can be read in blocks."""

PLAIN_BYTES = 4096 * MIB
"""The most that points, distances, ratings or labels may take in memory while being read."""

EXPANSION = 200
"""How many times its own size a compressed file may expand to, beyond ``FREE_EXPANSION_BYTES``."""

FREE_EXPANSION_BYTES = 256 * MIB


def in_mib(size: int) -> str:
    """Word a size for a message."""
    return f"{size / MIB:,.0f} MiB"


def check_expansion(label: str, stored: int, expanded: int) -> None:
    """Refuse compressed data that expands as no table of answers does."""
    if expanded > FREE_EXPANSION_BYTES and expanded > EXPANSION * stored:
        raise InputError(
            f"{label} expands to more than {EXPANSION} times its size, which is the limit above "
            f"{in_mib(FREE_EXPANSION_BYTES)}. If you trust it, unpack it and name the result."
        )


def check_width(label: str, n_columns: int) -> None:
    """Refuse a table with more columns than any matrix of distances that fits in memory."""
    if n_columns > COLUMNS:
        raise InputError(
            f"{label} has a row of {n_columns:,} cells, and the limit is {COLUMNS:,}. Is it a table?"
        )


def check_whole(label: str, size: int, advice: str) -> None:
    """Refuse a file that must be read whole and is too large for that."""
    if size > WHOLE_BYTES:
        raise InputError(
            f"{label} holds {in_mib(size)}, and this format, which must be read whole, is limited "
            f"to {in_mib(WHOLE_BYTES)}. {advice}"
        )
