"""TorchScript's errors, which put a traceback of source lines before their cause."""

import re

# The source lines keep their own indentation, so the traceback ends at the first error after its last marker.
_TRACEBACK = re.compile(r"\nTraceback of TorchScript(?s:.*)<--- HERE\n(?:.*\n)*?(?=[\w.]+: )")


def without_torchscript_traceback(text: str) -> str:
    """Remove the TorchScript traceback, so that the cause appears on the error's first line."""
    return _TRACEBACK.sub(" ", text)
