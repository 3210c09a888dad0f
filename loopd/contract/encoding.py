"""Text that is not UTF-8, such as an old file name. Python holds its bytes as surrogates, which JSON readers refuse."""

from __future__ import annotations

import json
import re
from typing import Any

_SURROGATE = re.compile("[\ud800-\udfff]")


def encodable(text: str) -> str:
    """The text with bytes that are not UTF-8 written as escapes."""
    return text.encode("utf-8", "backslashreplace").decode()


def to_json(content: Any, indent: int | None = None) -> bytes:
    text = json.dumps(content, indent=indent, default=vars, ensure_ascii=False)
    return _SURROGATE.sub(lambda match: "\\" + encodable(match[0]), text).encode()
