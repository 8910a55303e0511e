"""Values as JSON that every parser takes. Python's own NaN and Infinity are no JSON."""

import json
import math
from typing import Any


def json_text(value: Any, **options: Any) -> str:
    """As `json.dumps`, with null for NaN, and the texts "inf" and "-inf" for the infinities."""
    return json.dumps(finite(value), allow_nan=False, **options)


def finite(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    if isinstance(value, dict):
        return {key: finite(each) for key, each in value.items()}
    return [finite(each) for each in value] if isinstance(value, list | tuple) else value
