"""Where the configs, routes and agents that ship with loopd are."""

from pathlib import Path

PACKAGE = Path(__file__).parent

# A wheel carries configs/ and routes/ inside the package; a checkout has them beside it.
_ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent

AGENTS = PACKAGE / "agents"
CONFIGS = _ROOT / "configs"
DRILLS = CONFIGS / "drills"
ROUTES = _ROOT / "routes"
