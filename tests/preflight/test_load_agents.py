from tests.support import loopd
from tests.support.runs import write_config

AGENT = """
from loopd.agents.route_follower import RouteFollower
import weights

def get_entry_point():
    return "Agent"

class Agent(RouteFollower):
    def setup(self, config):
        weights.load(config)
        super().setup("")
"""


def test_doctor_loads_each_agent_when_asked_and_names_the_place_of_an_error(tmp_path):
    (tmp_path / "agent.py").write_text(AGENT)
    (tmp_path / "weights.py").write_text("def load(name):\n    open(name, 'a').close()\n")
    good, bad = ({"file": "agent.py", "config": tmp_path / name} for name in ("loaded", "absent/loaded"))
    config = write_config(tmp_path, agents={"bad": bad, "good": good})
    done = loopd("doctor", config, "--load")
    (problem,) = (line for line in done.stdout.splitlines() if line.startswith("PROBLEM"))
    assert done.returncode == 2 and (tmp_path / "loaded").exists()
    assert "agents.bad" in problem and "FileNotFoundError" in problem
    assert f"({tmp_path}/weights.py, line 2, reached from {tmp_path}/agent.py, line 10)" in problem
