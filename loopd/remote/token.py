"""The run's token, which both ends of a TCP link must have. It is never on a command line, and never in the log."""

import hmac
import os
import re
import secrets
import tempfile
from pathlib import Path

from loopd.contract.secrets import RUN_TOKEN
from loopd.errors import InputError, read_limited

VARIABLE = RUN_TOKEN
FILE_NAME = "token"

_SHAPE = re.compile(r"[!-~]{16,256}")


def new_token() -> str:
    return secrets.token_urlsafe(32)


def run_token(run_folder: Path) -> str:
    """The token from the environment, or else from a file in the run's folder, which is created if it is missing."""
    if token := from_environment():
        return token
    path = run_folder / FILE_NAME
    if not path.exists():
        # Create the file atomically, as a caller may be waiting for it, and with mode 600 from the start.
        with tempfile.NamedTemporaryFile("w", dir=run_folder, delete=False) as file:
            file.write(new_token() + "\n")
        os.replace(file.name, path)
    return from_file(path)


def from_environment() -> str | None:
    return _checked(os.environ[VARIABLE], VARIABLE) if os.environ.get(VARIABLE) else None


def from_file(path: Path) -> str:
    token = _checked(read_limited(path, "token", 2**20).decode("utf-8-sig", "replace"), str(path))
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path}: other users have access to this token. Run `chmod 600` on it.")
    return token


def matches(shown: str | None, token: str) -> bool:
    """Compares in constant time."""
    return hmac.compare_digest((shown or "").encode(errors="backslashreplace"), token.encode())


def _checked(text: str, place: str) -> str:
    if not _SHAPE.fullmatch(token := text.strip()):
        raise InputError(
            f"{place}: a token is one word of 16 to 256 ASCII characters. Copy the run's, or make one with "
            "`openssl rand -hex 32`."
        )
    return token
