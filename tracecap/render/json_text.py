"""JSON for programs to read."""

import json
import math
from typing import Any


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return value.hex() if isinstance(value, bytes) else value


def to_json(value: Any, indent: int | None = 2) -> str:
    """Pure ASCII, so that it is safe in any terminal and encoding. Blobs become hex."""
    return json.dumps(_plain(value), indent=indent, allow_nan=False)
