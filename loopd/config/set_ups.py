"""The bundled configs, as a user's starting point."""

import os
import re
from pathlib import Path

from loopd import bundled
from loopd.errors import InputError, did_you_mean

_EXAMPLE = re.compile(r'"([\w./-]+\.(?:xml|py))"')
_CHECKOUTS_PYTHON = re.compile(r'"\.\./\.venvs/([^"]+").*')


def set_up_names() -> list[str]:
    return sorted(path.stem for path in bundled.CONFIGS.glob("*.toml"))


def summary(name: str) -> str:
    """The first sentence of its opening comment."""
    return re.split(r"[.:](?: |$)", _template(name).partition("\n")[0].lstrip("# "))[0]


def write_set_up(name: str, config: Path) -> list[Path]:
    """Write the config, and beside it the bundled examples that it names. No file is replaced."""
    files: dict[Path, bytes] = {}

    def bring_along(quoted: re.Match[str]) -> str:
        if "/" not in quoted[1] or quoted[1].startswith("/") or not (example := bundled.CONFIGS / quoted[1]).is_file():
            return quoted[0]
        files[config.with_name(example.name)] = example.read_bytes()
        return f'"{example.name}"'

    if config.suffix != ".toml":
        raise InputError(f"{config}: a config's name ends in .toml. Try {config / 'loopd.toml'}.")
    text = _EXAMPLE.sub(bring_along, _template(name)).replace(f"configs/{name}.toml", config.name)
    files = {config: _CHECKOUTS_PYTHON.sub(r'"/opt/envs/\1', text).encode(), **files}
    try:
        for path, content in files.items():
            if os.path.lexists(path) and path.read_bytes() != content:
                raise InputError(f"{path} exists, and is left as it is. Name a config in another folder, or remove it.")
        config.parent.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a config in another folder.") from error
    return list(files)


def _template(name: str) -> str:
    if name not in set_up_names():
        raise InputError(f"There is no set-up {name!r}.{did_you_mean(name, set_up_names())} `loopd init` lists them.")
    return (bundled.CONFIGS / f"{name}.toml").read_text(encoding="utf-8")
