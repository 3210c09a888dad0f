"""What looks secret, and how it is masked. Every other part of loopd asks this module.

A secret is recognised by the name that it is given (`HF_TOKEN`, `--api-key`, `"password":`), by its place in a URL, or
by the shape of a well-known kind of token. Once it has been recognised anywhere, a `Mask` hides it everywhere.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
RUN_TOKEN = "LOOPD_TOKEN"

_Test = Callable[[str, str], bool]

SHORTEST = 6
"""A shorter secret is masked only beside its name. Elsewhere it could not be told from ordinary text."""
_SHORTEST_PART = 8
_JUDGED_CHARACTERS = 200
"""Only this many characters of a value are examined, so that the time for a long text stays linear."""

_LINE_BREAK = r"(?:(?: [^\n]{0,200})?\r?\n[ │]{0,200})?"
"""What a library such as rich puts into a word that is too long for its line: a margin, a newline and a margin."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_CLEAR = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credentials?|authorization|webhook|apikey)( |$)"
    r"|\b(api|access|app|auth|private|licen[cs]e|wandb) ?key\b|\b(db|smtp|user) (pass|pwd)\b"
)
_CREDENTIAL = re.compile(r"token$|secret|pass|pwd|credential|auth|webhook|(api|access|app|private|licen.e|wandb) ?key")
_OF_A_MODEL = re.compile(r"\b(eos|bos|pad|unk|sep|cls|mask|stop|start|end|special|image|action|query|first|last)\b")
_VAGUE = re.compile(r"\b(key|pass|pwd|auth|cookie|sig|signature|dsn|pat|session)\b")
_ABOUT_A_SECRET = re.compile(r"\b(file|path|dir|sock|len|length|size|dim|count|limit|budget|type|mode|name|error)$")
_SETTING = re.compile(r"true|false|yes|no|on|off|none|null|-?[\d.]{1,7}|<.*>|\$\{?\w+\}?|\{\w+\}|\*+", re.IGNORECASE)
_RANDOM = re.compile(r"(?=[^\d]*\d)(?=[^a-z]*[a-z])[a-z\d+/=-]{16,}", re.IGNORECASE)
_KEY = re.compile(r"[\w.-]+")

# name=value, "name": "value", name: value, --name value. Quotes are escaped where one text quotes another.
_NAME = re.compile(r"""(?<![\w-])(?P<flag>--?)?(?P<name>[A-Za-z_][\w-]{0,63})(?P<gap>\\?["']? ?[=:] ?| )""")
_VALUE = re.compile(
    r"""(?:(?:\\?["'])?(?:Bearer|Basic|Token) )?(?:\\?"([^"\\\n]+)\\?"|'([^'\n]+)'|["']?([^\s"'\\&,;()\[\]{}]+))"""
)
_PLACES = [
    re.compile(pattern)
    for pattern in (
        r"://[^\s/:@\"']*:([^\s/\"']+)@",
        r"://([^\s/:@\"']{12,})(?::[^\s/@]*)?@",
        r"https?://(?:hooks?\.[^\s/]+/|[^\s\"']{0,200}?/(?:web)?hooks?\w*/|api\.telegram\.org/bot)([\w/:@.~%-]+)",
        r"(?<!\S)(?:-u|--user)[ =][^\s:]*:(?!\d+\b|\$)([^\s\"']+)",
        r"\b(?:Bearer|wandb login) ([\w.~+/=-]{12,})",
        r"\b(hf_[A-Za-z\d]{30,}|sk-(?=[\w-]{0,60}\d)[\w-]{20,}|gh[pousr]_[A-Za-z\d]{30,}|AKIA[A-Z\d]{16})",
    )
]


def _words(name: str) -> str:
    words = " ".join(_WORD.findall(name)).lower()
    return "" if name in ("PWD", "OLDPWD") or _ABOUT_A_SECRET.search(words) else words


@lru_cache(4096)
def is_secret_name(name: str) -> bool:
    """Whether something of this name may be a secret, whatever its value."""
    return bool(_CLEAR.search(_words(name)) or _VAGUE.search(_words(name)))


def is_secret(name: str, value: str) -> bool:
    """Whether the value is a secret. Switches, small numbers and paths are not. Under a vague name, the case of the
    name and the look of the value decide: `camera_key=front` is not a secret, but `OPENAI_KEY=…` is."""
    if not is_secret_name(name) or _SETTING.fullmatch(value) or (value.startswith("/") and os.path.exists(value)):
        return False
    if _CLEAR.search(_words(name)):
        return True
    return len(value) >= SHORTEST if name.isupper() else bool(_RANDOM.fullmatch(value))


def is_credential(name: str, value: str) -> bool:
    """Whether the secret is a credential, which may change during a run. `STATE_DICT_KEY=model_ema` and `EOS_TOKEN=end`
    are masked, but they are settings and must not change."""
    if not is_secret(name, value):
        return False
    return bool(_CREDENTIAL.search(_words(name)) and not _OF_A_MODEL.search(_words(name))) or is_random(value)


def is_random(value: str) -> bool:
    """Whether the value has a long run of letters and digits, which is typical of keys, and not of words or file
    names."""
    return not os.path.exists(value) and any(
        len(word) >= 12 and not word.isdigit() and (len(re.findall(r"\d", word)) > 2 or len(word) >= 24)
        for word in re.split(r"[^A-Za-z\d]", value)
    )


def may_be_secret(name: str, value: str) -> bool:
    """A more cautious test, for values that can simply be left out when in doubt."""
    is_long = any(
        _RANDOM.fullmatch(word) or (len(word) >= 24 and word.isalpha()) for word in re.split(r"[^\w-]", value)
    )
    return is_secret_name(name) or is_secret_name(value) or is_long or Mask()(value) != value


def _spans(text: str, is_hidden: _Test = is_secret) -> Iterable[tuple[int, int]]:
    return (_remembered_spans if len(text) <= _JUDGED_CHARACTERS else _find_spans)(text, is_hidden)


@lru_cache(4096)
def _remembered_spans(text: str, is_hidden: _Test) -> Iterable[tuple[int, int]]:
    return list(_find_spans(text, is_hidden))


def _find_spans(text: str, is_hidden: _Test) -> Iterable[tuple[int, int]]:
    """The spans of the secrets that can be recognised from the text alone."""
    for pattern in _PLACES:
        yield from (match.span(1) for match in pattern.finditer(text))
    masked_to = 0
    for named in _NAME.finditer(text):
        name, gap = named["name"], named["gap"]
        if named.end() <= masked_to or (gap == " " and not named["flag"]) or not is_secret_name(name):
            continue
        value = _VALUE.match(text, named.end(), named.end() + _JUDGED_CHARACTERS)
        if not value or not value.lastindex or (gap == " " and value[0].startswith("-")):
            continue
        word = value[value.lastindex]
        in_query = text.endswith(("?", "&"), 0, named.start())
        is_prose = gap == ": " and name.isalpha() and name.islower() and word.isalpha()  # "invalid token: expired"
        if not is_prose and is_hidden(name.upper() if in_query else name, word):
            whole = _VALUE.match(text, named.end()) or value
            start, masked_to = whole.span(whole.lastindex or 0)
            yield start, masked_to


def _named(content: Any) -> Iterator[tuple[Any, str, Any]]:
    """Each item of a table or a list, with its index and what names it: its key, or the option before it."""
    if isinstance(content, Mapping):
        for key, item in content.items():
            yield key, key if isinstance(key, str) and _KEY.fullmatch(key) else "", item
    else:
        for index, item in enumerate(content):
            option = content[index - 1] if index else ""
            is_value = isinstance(option, str) and re.fullmatch(r"--?[\w-]+", option) and str(item)[:1] != "-"
            yield index, option if is_value else "", item


def secrets_in(content: Any, name: str = "") -> Iterator[str]:
    """The secrets in a text, or in tables and lists of texts, such as a config or the environment."""
    if isinstance(content, str):
        if is_secret(name, content):
            yield content
        text = f"{name} {content}" if name.startswith("-") else content
        yield from (text[start:end] for start, end in _spans(text))
    elif isinstance(content, (Mapping, list, tuple)):
        for _, named, item in _named(content):
            yield from secrets_in(item, named)


class Mask:
    """Hides what looks secret. It also hides the given secrets anywhere: encoded, escaped, wrapped or cut short."""

    def __init__(self, secrets: Iterable[str] = (), is_hidden: _Test = is_secret) -> None:
        self._is_hidden = is_hidden
        self.spellings = sorted({each for secret in secrets for each in _spellings(secret) if len(each) >= SHORTEST})

    def __call__(self, text: str) -> str:
        pieces: list[str] = []
        shown_from = 0
        for start, end in sorted([*_spans(text, self._is_hidden), *self._known(text)]):
            if start > shown_from or not pieces:
                pieces += [text[shown_from:start], MASK]
            shown_from = max(shown_from, end)
        return "".join(pieces) + text[shown_from:]

    def within(self, content: Any, name: str = "") -> Any:
        """A masked copy of a text, or of tables and lists of texts."""
        if type(content) is str:  # and not a word of an enumeration
            return MASK if self._is_hidden(name, content) else self(content)
        if isinstance(content, Mapping):
            return {key: self.within(item, named) for key, named, item in _named(content)}
        if type(content) in (list, tuple):
            return type(content)(self.within(item, named) for _, named, item in _named(content))
        return content

    def _known(self, text: str) -> Iterator[tuple[int, int]]:
        for secret in self.spellings:
            start = text.find(secret[:_SHORTEST_PART])
            while start >= 0:
                part = os.path.commonprefix([secret, text[start : start + len(secret)]])  # noqa: RUF071
                if part == secret or not _is_a_word(part):
                    yield start, start + len(part)
                start = text.find(secret[:_SHORTEST_PART], start + 1)
            if "\n" in text and (secret[:_SHORTEST_PART] in text or secret[-_SHORTEST_PART:] in text):
                yield from (match.span() for match in re.finditer(_LINE_BREAK.join(map(re.escape, secret)), text))


def _is_a_word(part: str) -> bool:
    """Whether the start of a secret is ordinary text, which must not be masked. Examples are `simulator` from the
    password `simulator123`, and the host of a secret URL."""
    return bool(re.fullmatch(r"[A-Za-z][a-z]{0,11}|https?://[\w.-]*/?", part))


def _spellings(secret: str) -> Iterator[str]:
    raw = secret.encode("utf-8", "backslashreplace")
    yield from (secret, unquote(secret), quote(raw), quote(raw, safe=""), quote_plus(raw))
    yield from (json.dumps(secret)[1:-1], repr(secret)[1:-1], *map(str.strip, secret.splitlines()))


def without_credentials(content: Any) -> Any:
    """The form in which settings are compared. Unlike a mask, it does not depend on the shell."""
    return Mask((), is_credential).within(content)


def mask_for(*contents: Any) -> Mask:
    """A mask for the secrets in this process's environment and in `contents`."""
    return Mask(secrets_in([dict(os.environ), *contents]))


def private(path: str, flags: int) -> int:
    """The `opener` of a file that may hold a secret."""
    return os.open(path, flags, 0o600)
