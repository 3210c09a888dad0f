import pytest

from loopd.worker.model.messages import ModelFailure
from tests.support import client_python
from tests.support.models import ModelServer, agent_file, drive

WEIGHTS = """
def read(name):
    print("read", name)
    return [len(name)]

class Hub:
    @classmethod
    def from_pretrained(cls, name):
        return read(name)

class Auto(Hub):
    pass

class Net:
    def __init__(self, name):
        super(Net, self).__init__()
        self.values = read(name)
"""
TOP = "import weights\nfrom weights import read, Auto, Net"
DRIVING = """
def run_step(self, inputs, timestamp):
    self.integral = getattr(self, "integral", 0) + self.model[0] / 100
    return carla.VehicleControl(self.integral)
"""


def serving(folder, setup, keep, **settings):
    folder.mkdir(exist_ok=True)
    (folder / "weights.py").write_text(WEIGHTS)
    file = agent_file(folder, f"def setup(self, config): {setup}\n{DRIVING}", TOP)
    return ModelServer(folder, file=file, keep=keep, **settings)


def counts(server):
    return [(note["data"]["loaded"], note["data"]["reused"]) for note in server.notes("keep")]


def test_ten_routes_load_once_and_drive_as_ten_cold_ones(tmp_path):
    controls, reads = {}, {}
    for name, keep in (("cold", []), ("warm", ["weights.read"])):
        with serving(tmp_path / name, "self.model = read('base')", keep, python=client_python("0.9.15")) as server:
            controls[name] = [drive(server, str(route), ticks=route + 1) for route in range(10)]
            reads[name] = server.output.count("read")
    assert controls["warm"] == controls["cold"]
    assert reads == {"cold": 10, "warm": 1}
    assert counts(server) == [(1, 0)] + [(0, 1)] * 9


@pytest.mark.parametrize(
    ("keep", "setup"),
    [
        (["read"], "self.model = read('base')"),
        (["weights.read"], "self.model = Auto.from_pretrained('base')"),
        (["Auto.from_pretrained", "weights.read"], "self.model = Auto.from_pretrained('base')"),
        (["Net"], "net = Net('base'); assert isinstance(net, Net); self.model = net.values"),
        (["Agent.load"], "self.model = self.load()\ndef load(self): return read('base')"),
    ],
)
def test_a_call_is_kept_however_it_is_spelt(tmp_path, keep, setup):
    with serving(tmp_path, setup, keep) as server:
        assert drive(server, "1") == drive(server, "2")
        assert (server.output, counts(server)) == ("read base\n", [(1, 0), (0, 1)])


def test_equal_calls_stay_distinct_and_other_arguments_load_anew(tmp_path):
    setup = "self.model, twin, _ = read('a'), read('a'), read(os.environ['ROUTE']); assert twin is not self.model"
    with serving(tmp_path, setup, ["read"], env={"ROUTE": "{route}"}) as server:
        drive(server, "1")
        drive(server, "2")
        assert (server.output.split()[1::2], counts(server)) == (["a", "a", "1", "2"], [(3, 0), (1, 2)])


def test_a_name_that_is_never_called_is_a_warning_once(tmp_path):
    with serving(tmp_path, "self.model = read('base')", ["Net", "read"]) as server:
        assert drive(server, "1") == drive(server, "2")
        assert [note["data"] for note in server.notes("keep") if note["level"] == "warning"] == [{"unused": "Net"}]


@pytest.mark.parametrize(
    ("name", "setup", "cause"),
    [
        ("weights.raed", "pass", "weights.raed, which is not a function or a class"),
        ("torhc.load", "pass", "No module named 'torhc'"),
        ("Agent.setup", "pass", "returns nothing"),
        ("read", "[read('a') for _ in range(99)]", "over 64 times"),
    ],
)
def test_a_name_that_cannot_be_kept_is_refused(tmp_path, name, setup, cause):
    with serving(tmp_path, setup, [name]) as server, pytest.raises(ModelFailure, match=cause):
        drive(server)


@pytest.mark.parametrize(
    ("argument", "reused"),
    [
        ("argparse.Namespace(weights=os.environ['ROUTE'])", 0),
        ("argparse.Namespace(weights='base', nested=argparse.Namespace(size=numpy.ones(3)))", 1),
        ("numpy.full(9999, int(os.environ['ROUTE']))", 0),
        ("(lambda route: lambda: route)(os.environ['ROUTE'])", 0),
        ("lambda: 1", 1),
        ("threading.Lock()", 0),
    ],
)
def test_an_object_is_compared_by_content_and_loads_again_when_unsure(tmp_path, argument, reused):
    setup = f"import argparse, numpy, threading; self.model = read([{argument}])"
    with serving(tmp_path, setup, ["read"], env={"ROUTE": "{route}"}) as server:
        drive(server, "1")
        drive(server, "2")
        assert counts(server)[1] == (1 - reused, reused)


@pytest.mark.parametrize(("attribute", "reused"), [("route", 0), ("base", 1)])
def test_a_method_of_the_agent_is_compared_by_what_it_reads(tmp_path, attribute, reused):
    setup = "self.route, self.base = os.environ['ROUTE'], 'base'; self.model = self.load()"
    setup += f"\ndef load(self): return read(self.{attribute})"
    with serving(tmp_path, setup, ["Agent.load"], env={"ROUTE": "{route}"}) as server:
        drive(server, "1")
        drive(server, "2")
        assert counts(server)[1] == (1 - reused, reused)


def test_a_kept_result_may_be_the_argument_of_another(tmp_path):
    setup = "import threading; net = Net('a'); net.lock = threading.Lock(); self.model = read([net])"
    with serving(tmp_path, setup, ["Net", "read"]) as server:
        drive(server, "1")
        drive(server, "2")
        assert counts(server) == [(2, 0), (0, 2)]
