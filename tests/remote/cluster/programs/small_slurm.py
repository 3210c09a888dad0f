"""As much of sbatch, squeue and scancel as loopd uses, for machines without Slurm. Jobs run on this host.

Its state is the folder $SMALL_SLURM: a JSON file for each job, and files that a test makes to cause trouble.
"""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import count
from pathlib import Path

HOME = Path(os.environ["SMALL_SLURM"])
NODES = ("n1", "n2")


def load(job):
    return json.loads((HOME / f"{job}.json").read_text())


def store(job, facts):
    (HOME / f"{job}.{os.getpid()}").write_text(json.dumps(facts))
    (HOME / f"{job}.{os.getpid()}").replace(HOME / f"{job}.json")


def named(options):
    jobs = {path.stem: load(path.stem) for path in HOME.glob("*.json")}
    return {job: facts for job, facts in jobs.items() if f"--name={facts['job-name']}" in options}


def sbatch(script):
    text = Path(script).read_text()
    lines = (line.removeprefix("#SBATCH --") for line in text.splitlines() if line.startswith("#SBATCH"))
    facts = {name: value.strip("'") for name, _, value in (line.partition("=") for line in lines)}
    nodes = [node for node in NODES if node not in facts.get("exclude", "").split(",")]
    if not nodes or facts.get("partition") == "absent":
        sys.exit("sbatch: error: Batch job submission failed: Requested node configuration is not available")
    job = next(number for number in count(1) if not (HOME / f"{number}.json").exists())
    store(job, {**facts, "script": text, "node": nodes[0], "state": "PENDING"})
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.Popen([sys.executable, __file__, "run", str(job)], start_new_session=True, **quiet)
    if (HOME / f"lose-reply-{job}").exists():
        sys.exit("sbatch: error: Socket timed out on send/recv operation")
    print(f"Submitted batch job {job}")


def run(job):
    while (HOME / f"hold-{job}").exists() and not (HOME / f"cancelled-{job}").exists():
        time.sleep(0.02)
    facts = load(job)
    if not (HOME / f"cancelled-{job}").exists():
        env = {**os.environ, "SLURM_JOB_ID": job, "SLURMD_NODENAME": facts["node"]}
        with open(facts["output"].replace("%j", job), "a") as output:
            process = subprocess.Popen(["bash", "-c", facts["script"]], env=env, stdout=output, stderr=output)
        store(job, {**facts, "state": "RUNNING", "pid": process.pid})
        while process.poll() is None and not (HOME / f"cancelled-{job}").exists():
            time.sleep(0.02)
        process.send_signal(signal.SIGCONT)
        process.terminate()
        process.wait()
    store(job, {**facts, "state": "CANCELLED" if (HOME / f"cancelled-{job}").exists() else "FAILED"})


def squeue(*options):
    with (HOME / "squeue-calls").open("a") as calls:
        calls.write(".")
    if (HOME / "squeue-fails").exists():
        sys.exit("slurm_load_jobs error: Unable to contact slurm controller")
    for job, facts in named(options).items() if "--all" in options else ():  # every partition here is hidden
        reason = "PartitionTimeLimit" if int(facts.get("time", 0)) > 1000 else "Priority"
        print(job, facts["state"], *(("", reason) if facts["state"] == "PENDING" else (facts["node"], "None")), sep="|")


def scancel(*options):
    chosen = [word for word in options if not word.startswith("-")]
    for job in chosen or named(options):
        (HOME / f"cancelled-{job}").touch()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
