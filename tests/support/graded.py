"""Agents of graded skill, as checkpoints, and short routes for them to race on."""

from tests.support import ROOT


def train(folder, **skills):
    for name, skill in skills.items():
        (folder / f"{name}.pth").write_text(str(skill))


def sweep(folder, routes, slots=1):
    """The tables of a config."""
    points = '<position x="20" y="1.75" z="0"/><position x="{}" y="1.75" z="0"/>'
    listed = (
        f'<route id="{n}" town="Practice"><waypoints>{points.format(48 + n % 7)}</waypoints></route>'
        for n in range(routes)
    )
    (folder / "routes.xml").write_text(f"<routes>{''.join(listed)}</routes>")
    agent = {"file": ROOT / "tests/support/agents/graded.py", "config": "{checkpoint}", "checkpoints": "*.pth"}
    return {"simulator": {"slots": slots}, "routes": {"file": "routes.xml", "only": None}, "agents": {"net": agent}}
