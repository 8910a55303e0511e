"""The apostrophe that keeps a spreadsheet from running a CSV's text as a formula, put on and taken off.

Text that has apostrophes before such a start gets one more, so that taking one off always undoes it.
"""

import pyarrow.compute as pc

from dcomp.data.table.numbering import Cells

_FORMULA = r"^[\s']*[=+\-@]|^'*[\t\r]"
_SIGNED_NUMBER = r"^'*[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def needs_guard(texts: Cells) -> Cells:
    return pc.and_not(
        pc.match_substring_regex(texts, _FORMULA), pc.match_substring_regex(texts, _SIGNED_NUMBER)
    )


def guarded(texts: Cells) -> Cells:
    return pc.if_else(needs_guard(texts), pc.binary_join_element_wise("'", texts, ""), texts)


def unguarded(texts: Cells) -> Cells:
    """Any other leading apostrophe, as in 'tis, is part of the text."""
    unpadded = pc.utf8_ltrim(texts, " ")
    marked = pc.starts_with(unpadded, "'")
    if not pc.any(marked).as_py():
        return texts
    return pc.if_else(pc.and_(marked, needs_guard(unpadded)), pc.utf8_slice_codeunits(unpadded, 1), texts)
