import pytest

from loopd.contract.causes import Cause, Failure
from loopd.contract.inputs import SIMULATOR, InputsLoaded, KnownInputs, is_compared
from loopd.journal import baselines
from loopd.judge.changes import changes
from loopd.judge.endings import judge
from loopd.judge.evidence import Evidence

FIRST = InputsLoaded({"/a/epoch1.pth": "1", "/a/Town01.npy": "2", SIMULATOR: "0.9.15"})
BASELINE = baselines.extended(KnownInputs(), FIRST, began=100)


def another(path, digest="9", written=200, unread=("/a/epoch1.pth", "/a/Town01.npy")):
    return InputsLoaded({path: digest}, appeared={path: written}, unread=unread and list(unread))


@pytest.mark.parametrize(
    ("loaded", "changed"),
    [
        (FIRST, []),
        (InputsLoaded({"/a/epoch1.pth": "9"}), ["/a/epoch1.pth"]),
        (InputsLoaded({SIMULATOR: "0.9.16"}), [SIMULATOR]),
        (another("/a/epoch2.pth"), ["/a/epoch1.pth"]),
        (another("/a/epoch2.pth", unread=None), ["/a/epoch1.pth"]),  # Two slots' first attempts ran side by side.
        (another("/a/epoch2.pth", unread=()), []),
        (another("/a/epoch2.pth", written=50), []),
        (another("/moved/epoch1.pth", digest="1"), []),
        (another("/a/Town02.npy"), []),
    ],
)
def test_what_is_a_change(loaded, changed):
    assert list(changes(BASELINE, loaded, "2", "Town02")) == changed


def test_after_an_acceptance_the_next_attempt_sets_the_baseline():
    accepted, second = baselines.without(BASELINE, ["/a/epoch1.pth"]), another("/a/epoch2.pth")
    assert not changes(accepted, second)
    assert baselines.extended(accepted, second, began=300).revision == 1
    third = another("/a/epoch3.pth", "3", written=400, unread=["/a/epoch2.pth"])
    assert list(changes(baselines.extended(accepted, second, began=300), third)) == ["/a/epoch2.pth"]


def test_a_change_voids_any_result_and_no_fault_of_the_machine():
    causes = Cause.COMPLETED, Cause.AGENT_ERROR, Cause.SIMULATOR_DIED
    outcomes = [judge(Evidence(cut_short=Failure(cause)), {"/a": "/a changed"}).cause.outcome for cause in causes]
    assert outcomes == ["void", "void", "infra_fault"]


def test_variables_of_the_job_and_the_terminal_and_secrets_are_not_compared():
    never = "CUDA_VISIBLE_DEVICES SLURM_JOB_ID TERM DISPLAY TM_PORT HF_TOKEN OPENAI_API_KEY DB_PASSWORD LOOPD_MARK"
    assert not any(map(is_compared, never.split()))
    assert all(map(is_compared, ["CRUISE", "CHECKPOINT_PATH", "MAX_TOKENS", "KEYFRAMES"]))
