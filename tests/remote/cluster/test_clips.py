import pytest

from loopd.journal.attempt_files import clips_in
from tests.support.runs import start


@pytest.mark.long
def test_a_job_ends_only_when_its_last_clip_is_saved(tmp_path, slurm):
    run = start(tmp_path, cluster=slurm.table(), routes={"only": ["2", "5"]}, recording={"clips": "all"})
    assert run.status == 0, run.output
    assert [clips_in(run.folder(attempt)) for attempt in run.attempts] == [
        [(1, attempt.ended.ticks)] for attempt in run.attempts
    ]
