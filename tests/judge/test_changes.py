from dataclasses import replace

import pytest

from loopd.config.agent import Agent
from loopd.contract.causes import Cause, Failure
from loopd.contract.inputs import SIMULATOR, InputsLoaded, KnownInputs
from loopd.daemon.opening.run_settings import shell_digests
from loopd.journal import baselines
from loopd.journal.events import ChangesAccepted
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
        (another("/a/epoch2.pth", unread=()), ["/a/epoch2.pth"]),  # An ensemble gains a member.
        (another("/a/epoch2.pth", written=50), ["/a/epoch1.pth"]),
        (another("/a/epoch2.pth", written=50, unread=()), []),  # It was there all along, and is needed only now.
        (another("/a/Town02.pth"), []),
        (another("/town02_withheld/epoch2.pth"), ["/a/epoch1.pth"]),
        (InputsLoaded(unread=["/a/epoch1.pth"], gone=["/a/epoch1.pth"]), ["/a/epoch1.pth"]),
        (another("/moved/epoch1.pth", digest="1"), []),
        (another("/a/Town02.npy"), []),
    ],
)
def test_what_is_a_change(loaded, changed):
    assert list(changes(BASELINE, loaded, "2", "Town02")) == changed


def test_after_an_acceptance_the_next_attempt_sets_the_baseline():
    event = ChangesAccepted(agent="a", changed=["/a/epoch1.pth"], reason="meant", anew=True)
    accepted, second = baselines.accepted(BASELINE, event), another("/a/epoch2.pth")
    assert baselines.extended(accepted, replace(second, revision=0), began=300) == accepted  # It began before that.
    assert not changes(accepted, second)
    assert baselines.extended(accepted, second, began=300).revision == 1
    third = another("/a/epoch3.pth", "3", written=400, unread=["/a/epoch2.pth"])
    assert list(changes(baselines.extended(accepted, second, began=300), third)) == ["/a/epoch2.pth"]


def test_a_change_voids_any_result_and_no_fault_of_the_machine():
    causes = Cause.COMPLETED, Cause.AGENT_ERROR, Cause.SIMULATOR_DIED
    outcomes = [judge(Evidence(cut_short=Failure(cause)), {"/a": "/a changed"}).cause.outcome for cause in causes]
    assert outcomes == ["void", "void", "infra_fault"]


def test_code_that_was_edited_beside_the_first_attempt_voids_one_attempt_and_halts_nothing():
    pinned = baselines.extended(KnownInputs(), InputsLoaded(code={"/a.py": "1"}, pinned="table"), began=100)
    ending = judge(Evidence(cut_short=Failure(Cause.COMPLETED)), changes(pinned, InputsLoaded(code={"/a.py": "2"})))
    assert (ending.cause, ending.changed) == (Cause.MODEL_CHANGED, ())


def test_only_credentials_and_the_variables_of_the_job_and_the_terminal_are_not_compared():
    free = "CUDA_VISIBLE_DEVICES SLURM_JOB_ID TERM DISPLAY TM_PORT HF_TOKEN OPENAI_API_KEY DB_PASSWORD LOOPD_MARK"
    compared = ["CRUISE", "CHECKPOINT_PATH", "MAX_TOKENS", "KEYFRAMES", "STATE_DICT_KEY", "EOS_TOKEN"]
    shell = dict.fromkeys([*free.split(), *compared], "model_ema") | {"SERVICE_KEY": "a93k27xq41zp88"}
    assert list(shell_digests(Agent(), shell)) == compared


@pytest.mark.parametrize(("folder", "is_changed"), [("/opt/loopd/agents", False), ("/home/me", True)])
def test_an_upgrade_of_the_bundled_follower_is_no_change_but_an_edit_of_a_copy_is(folder, is_changed):
    file = f"{folder}/route_follower.py"
    of_the_release = KnownInputs({file: "8fe93778339a4c59"})
    assert bool(changes(of_the_release, InputsLoaded({}, code={file: "0123456789abcdef"}))) == is_changed
