"""The templates: bundled configs that `loopd init` writes as a user's starting point."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

from loopd import bundled
from loopd.config.expansion import escape_path, expand_path
from loopd.errors import InputError, did_you_mean

_EXAMPLE = re.compile(r'"([\w./-]+\.(?:xml|py|json))(?=[":])')
_CHECKOUTS_PYTHON = re.compile(r'"\.\./\.venvs/([^"]+").*')
_CARLA = re.compile(r'^(?:carla_root = "([^"]+)"|(?:command = \[|\s+)"([^"]+)/Carla(?:UE4|Unreal)\.sh")', re.MULTILINE)
_RENAMED = re.compile(r'(?P<now>"/.*")\n# In older checkouts: (?P<then>"/.*")')
_RUNNERS_PYTHON = re.compile(r"^\[runner\]\n(?:(?!\[).*\n)*?(python = .*)", re.MULTILINE)


@dataclass(frozen=True)
class Yours:
    """The user's own paths, which replace a template's paths under /opt."""

    checkout: Path | None = None
    carla: Path | None = None
    python: str | None = None


def set_up_names() -> list[str]:
    return sorted(path.stem for path in bundled.CONFIGS.glob("*.toml"))


def summary(name: str) -> str:
    """The first sentence of the template's opening comment."""
    return re.split(r"[.:](?: |$)", _template(name).partition("\n")[0].lstrip("# "))[0]


def sort_places(name: str, places: list[Path]) -> tuple[Path, Path | None]:
    """The config to write and the checkout, from the arguments that follow the template's name."""
    takes_checkout = bool(_checkout_in(_template(name)))
    checkouts = [place for place in places if takes_checkout and place.suffix != ".toml"]
    configs = [place for place in places if place not in checkouts]
    if len(checkouts) > 1 or len(configs) > 1:
        takes = "one checkout and one .toml file" if takes_checkout else "no checkout, and one .toml file"
        raise InputError(f"The template {name} takes {takes}. Quote a path that has spaces.")
    if checkouts and not os.path.isdir(os.path.expanduser(checkouts[0])):
        raise InputError(
            f"{checkouts[0]} is not a folder. Name the project's checkout, or a config that ends in .toml."
        )
    return configs[0] if configs else Path("loopd.toml"), checkouts[0] if checkouts else None


def lines_to_correct(config: Path) -> list[str]:
    """A sentence for each absolute path in a newly written config that does not exist."""
    return [
        f"line {number}: {path} does not exist"
        for number, line in enumerate(config.read_text(encoding="utf-8").splitlines(), 1)
        for path in re.findall(r'"(/[^"]+)"', line)
        if not line.startswith("#") and not os.path.exists(path)
    ]


def write_set_up(name: str, config: Path, yours: Yours | None = None) -> list[Path]:
    """Write the config, and beside it the bundled examples that it names. No file is replaced."""
    files: dict[Path, bytes] = {}

    def bring_along(quoted: re.Match[str]) -> str:
        if "/" not in quoted[1] or quoted[1].startswith("/") or not (example := bundled.CONFIGS / quoted[1]).is_file():
            return quoted[0]
        files[config.with_name(example.name)] = example.read_bytes()
        return f'"{example.name}'

    if config.suffix != ".toml":
        raise InputError(f"{config}: a config's name ends in .toml. Try {config / 'loopd.toml'}.")
    text = _EXAMPLE.sub(bring_along, _template(name)).replace(f"configs/{name}.toml", config.name)
    text = _with_yours(_CHECKOUTS_PYTHON.sub(r'"/opt/envs/\1', text), yours or Yours())
    files = {config: text.encode(), **files}
    try:
        for path, content in files.items():
            if os.path.lexists(path) and path.read_bytes() != content:
                raise InputError(
                    f"{path} already exists, and was not changed. Name a config in another folder, or remove it."
                )
        config.parent.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Name a config in another folder.") from error
    return list(files)


def _checkout_in(template: str) -> str | None:
    """The folder under /opt that stands for the project: an agent preset's checkout, or else the evaluator's."""
    found = (re.search(rf'^{key} = "(/opt/[^/"]+)', template, re.MULTILINE) for key in ("checkout", "root"))
    return next((match[1] for match in found if match), None)


def _with_yours(text: str, yours: Yours) -> str:
    folders = {}
    if yours.checkout and (checkout := _checkout_in(text)):
        folders[checkout] = yours.checkout
    if named := _CARLA.search(text):
        carla = named[1] or named[2]
        # Some projects install CARLA inside their checkout, and Fail2Drive's is a build of its own.
        inside = [path / carla[len(old) + 1 :] for old, path in folders.items() if carla.startswith(f"{old}/")]
        exported = [Path(os.environ["CARLA_ROOT"])] if os.environ.get("CARLA_ROOT") else []
        if chosen := yours.carla or next(filter(os.path.isdir, [*inside, *exported]), None):
            folders[carla] = chosen
    elif yours.carla:
        raise InputError("This template does not launch CARLA from a folder. Leave out --carla.")

    def yours_in(line: str) -> str:
        for folder in sorted(folders, key=len, reverse=True):
            path = os.path.abspath(os.path.expanduser(folders[folder]))
            if f'"{folder}/' in line or f'"{folder}"' in line:
                # `config` and `env` hold text and not paths, so a $ in them needs no escape.
                escaped = path if line.startswith(("config =", "env.")) else escape_path(path)
                return line.replace(f'"{folder}', _quoted(escaped)[:-1])
        return line

    text = _RENAMED.sub(_as_in_the_checkout, "".join(map(yours_in, text.splitlines(keepends=True))))
    if not (python := yours.python):
        return text
    if not (example := _RUNNERS_PYTHON.search(text)):
        raise InputError("This template names no interpreter. Leave out --python, and see the comments in the config.")
    stated = _quoted(escape_path(os.path.abspath(python)) if "/" in python and os.path.exists(python) else python)
    return text.replace(f"\n{example[1]}", f"\npython = {stated}")


def _as_in_the_checkout(renamed: re.Match[str]) -> str:
    """Choose the folder's older name if the user's checkout has only that one, and otherwise its current name."""
    now, then = (os.path.exists(expand_path(json.loads(renamed[name]))) for name in ("now", "then"))
    return renamed["then" if then and not now else "now"]


def _quoted(text: str) -> str:
    if not text.isprintable():
        raise InputError(
            f"{text!a} cannot be written in a config. Use a link to it whose name has only printable characters."
        )
    return json.dumps(text, ensure_ascii=False)


def _template(name: str) -> str:
    if name not in set_up_names():
        raise InputError(f"There is no template {name!r}.{did_you_mean(name, set_up_names())} `loopd init` lists them.")
    return (bundled.CONFIGS / f"{name}.toml").read_text(encoding="utf-8")
