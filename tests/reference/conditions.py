"""A condition on one value, in plain Python."""

import operator
from datetime import date, datetime

_COMPARE = {"==": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def meets(cell, op, value):
    if op in ("!=", "not in"):
        return not meets(cell, "in" if op == "not in" else "==", value)
    if op == "in":
        return any(meets(cell, "==", each) for each in value)
    if cell is None or value is None:
        return op == "==" and cell is value
    if type(value) is date and isinstance(cell, datetime):
        cell = cell.date()
    return _COMPARE[op](cell, value)
