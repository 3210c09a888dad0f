import pytest

from loopd import bundled
from tests.support import ROOT
from tests.support.runs import running

# The job believes that its cores are free, however busy the machine that runs this test is.
FREE_CORES = "from loopd.process.meter import Meter\nMeter._cores = lambda self: (8, 7)\n"


@pytest.mark.long
def test_a_job_adds_slots_to_itself(tmp_path, slurm):
    (tmp_path / "sitecustomize.py").write_text(f"import sys\nif 'submitit' in str(sys.orig_argv): exec({FREE_CORES!r})")
    with running(
        tmp_path,
        cluster=slurm.table(setup=[f"export PYTHONPATH={tmp_path}"]),
        simulator={"slots": "auto"},
        routes={"file": bundled.ROUTES / "demo.xml", "only": ["0", "1"], "seeds": [0, 1]},
        agents={"waits": {"file": ROOT / "benchmarks/agents/paced.py", "config": '{"waits": 0.02}'}},
    ) as run:
        assert run.finish() == 0, run.output
    assert run.state.slot_decisions[0].opened == [1] and sorted(slurm.jobs) == [1]
    assert {attempt.started.slot for attempt in run.attempts} >= {0, 1}
