import json
import sys

import pytest

from loopd.journal.profile import read_profile
from loopd.judge.step_costs import step_costs
from tests.support import client_python
from tests.support.models import ModelServer, agent_file, drive

# The parts only wait, so a crowded machine hardly changes their shares. An interrupted usleep returns -1.
PLANTED = """
def holds_the_lock(self): assert ctypes.PyDLL(None).usleep(30000) == 0
def frees_the_lock(self): assert ctypes.CDLL(None).usleep(20000) == 0
def sleeps(self): time.sleep(0.01)

def setup(self, config):
    self.spent, self.config = {}, config
    self.before = self.settings()

def settings(self):
    handlers = [signal.getsignal(number) for number in (signal.SIGALRM, signal.SIGPROF, signal.SIGVTALRM)]
    return handlers, signal.getitimer(signal.ITIMER_REAL), random.getstate(), sys.getswitchinterval(), sys.gettrace()

def run_step(self, inputs, timestamp):
    for part in (self.holds_the_lock, self.frees_the_lock, self.sleeps):
        began = time.monotonic()
        part()
        self.spent[part.__name__] = self.spent.get(part.__name__, 0) + time.monotonic() - began
    with open(os.devnull, "w") as file:
        file.write("x" * 1000)
    return carla.VehicleControl()

def destroy(self):
    print(json.dumps([self.spent, self.settings() == self.before, [each.name for each in threading.enumerate()]]))
"""


@pytest.mark.parametrize("version", ["3.7", None])
def test_each_kind_of_wait_is_charged_to_its_line_and_the_agent_is_left_as_it_was(tmp_path, version):
    python = client_python("0.9.15", version) if version else sys.executable
    file = agent_file(tmp_path, PLANTED, "import ctypes, json, random, signal, threading")
    with ModelServer(tmp_path, file=file, python=python) as server:
        drive(server, ticks=40)
        drive(server, ticks=2)
        spent, is_unchanged, threads = json.loads(server.output.splitlines()[0])
    first, second = (step_costs(read_profile(folder)) for folder in server.attempts)
    shares = {cost.function: cost.seconds / first.seconds for cost in first.costs if cost.function in spent}
    assert shares == pytest.approx({part: seconds / first.seconds for part, seconds in spent.items()}, abs=0.12)
    assert next(cost.work for cost in first.costs if cost.function == "sleeps") == "sleeping"
    assert {cost.file for cost in first.costs[:3]} == {str(file)}
    assert (first.steps, second.steps, second.written_bytes) == (40, 2, 2000)
    assert is_unchanged and "profiler" not in threads


def test_an_agent_keeps_its_own_switch_interval(tmp_path):
    body = "def run_step(self, *_): return carla.VehicleControl(sys.getswitchinterval())"
    with ModelServer(tmp_path, file=agent_file(tmp_path, body, "sys.setswitchinterval(0.5)")) as server:
        assert [control.throttle for control in drive(server, ticks=2)] == [0.5, 0.5]


def test_time_in_a_print_is_charged_to_the_agents_line(tmp_path):
    body = """
    def run_step(self, *_):
        for _ in range(2000): print(end="")
        return carla.VehicleControl()
    """
    file = agent_file(tmp_path, body)
    with ModelServer(tmp_path, file=file) as server:
        drive(server, ticks=100)
    assert {cost.file for cost in step_costs(read_profile(server.attempts[0])).costs} == {str(file)}
