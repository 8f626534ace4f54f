"""The scripts of docs/guides/clusters.md. tests/suites/slurm gives Slurm a network of its own."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import PROGRAM, SOURCE, until

CONFIG = """
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
StateSaveLocation={0}
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
NodeName=localhost CPUs=8
PartitionName=all Nodes=localhost Default=YES
"""
# The example trains in no time, so the tasks that are to be interrupted wait at epoch 2.
PAUSE = """    if state["epoch"] == 2 and rate < 0.1 and not args.resume:
        print("paused", flush=True)
        __import__("time").sleep(600)
"""


def output(*words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def block(language):
    page = (SOURCE / "docs/guides/clusters.md").read_text()
    return re.search(f"(?s)```{language}\n(.*?)```", page)[1]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    directory = tmp_path_factory.mktemp("slurm")
    config = directory / "slurm.conf"
    config.write_text(CONFIG.format(directory))
    daemons = [
        subprocess.Popen([f"/usr/sbin/{name}-wlm", "-D", "-f", config])
        for name in ("slurmctld", "slurmd")
    ]
    yield config
    for daemon in daemons:
        daemon.kill()
        daemon.wait()


@pytest.fixture(autouse=True)
def slurm(cluster, environment, monkeypatch, tmp_path, corpus):
    monkeypatch.setenv("SLURM_CONF", str(cluster))
    monkeypatch.setenv("PATH", f"{Path(PROGRAM).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("DATA", corpus)
    monkeypatch.setenv("SCRATCH", str(tmp_path / "scratch"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    until(lambda: output("sinfo", "--noheader", "--format=%t") == "idle")


def state_of(job):
    return re.search(r"JobState=(\w+)", output("scontrol", "show", "job", job))[1]


def log_of(job):
    log = Path(f"slurm-{job}.out")
    return log.read_text() if log.exists() else ""


def await_end(job):
    until(lambda: state_of(job) not in ("PENDING", "RUNNING", "COMPLETING"), 200)
    print(log_of(job))
    return state_of(job)


def submit():
    array = output("sbatch", "--parsable", "--array=0-2", "job.sh")
    return [f"{array}_{task}" for task in range(3)]


def test_the_array_script_rides_out_a_requeue_and_a_time_limit(client):
    Path("job.sh").write_text(block("sh"))
    Path("train.py").write_text((SOURCE / "examples/train.py").read_text() + PAUSE)
    Path("grid").mkdir()
    for task, rate in enumerate([0.1, 0.02, 0.03]):
        Path(f"grid/{task}.yaml").write_text(f"epochs: 4\nlr: {rate}\n")

    plain, requeued, limited = submit()
    until(lambda: "paused" in log_of(requeued) and "paused" in log_of(limited), 200)
    output("scontrol", "update", f"JobId={limited}", "EndTime=now+1")
    output("scontrol", "requeue", requeued)
    until(lambda: state_of(requeued) == "PENDING")
    output(
        "scontrol", "update", f"JobId={requeued}", "StartTime=now+3"
    )  # or its credential is still revoked
    assert [await_end(it) for it in (plain, requeued, limited)] == ["COMPLETED"] * 2 + ["TIMEOUT"]
    assert "training from epoch 0 to 4" in log_of(plain)
    assert "training from epoch 2 to 4" in log_of(requeued)

    again = submit()
    assert [await_end(it) for it in again] == ["COMPLETED"] * 3
    assert [re.findall(r"expid: (done|resume|start|wait)", log_of(it)) for it in again] == [
        ["done"],
        ["done"],
        ["resume"],
    ]
    assert "training from epoch 2 to 4" in log_of(again[2])


def sweep(epochs="3"):
    """Its last line. Before that, submitit warns that this Slurm keeps no accounts."""
    last = output("python", "sweep.py", epochs).splitlines()[-1]
    print(*(log.read_text() for log in sorted(Path("logs").glob("*.err"))))
    return last


def edit(old, new):
    text = Path("sweep.py").read_text()
    assert old in text
    Path("sweep.py").write_text(text.replace(old, new))


def test_submitit(corpus):
    assert shutil.which("srun"), "submitit would run the jobs here instead"
    Path("sweep.py").write_text(block("python").replace("example/data@1", corpus))
    assert sweep() == "start start"
    edit("def train", "# A comment.\ndef train")
    assert sweep() == "done done"
    assert sweep("5") == "resume resume"


def test_a_script_that_is_edited_while_its_job_is_queued(corpus):
    script = block("python").replace("example/data@1", corpus).replace("0.1, 0.01", "0.1,")
    Path("sweep.py").write_text(script.replace("(1 -", "(GOAL -").replace("def ", "GOAL = 1\ndef "))
    output("scontrol", "update", "PartitionName=all", "State=DOWN")
    submitter = subprocess.Popen(["python", "sweep.py", "3"], stdout=subprocess.PIPE, text=True)
    until(lambda: output("squeue", "--noheader") and [*Path("logs").glob("*_submitted.pkl")])
    edit("GOAL = 1", "GOAL = 2")
    output("scontrol", "update", "PartitionName=all", "State=UP")
    assert submitter.communicate(timeout=300)[0].splitlines()[-1] == "start"
    assert (sweep(), sweep()) == ("start", "done")


def test_a_budget_that_reaches_the_training_beside_the_config(corpus):
    script = block("python").replace("example/data@1", corpus).replace("0.1, 0.01", "0.1,")
    Path("sweep.py").write_text(script)
    edit("train(config)", "train(config, horizon)")
    edit("(1 -", "(epoch / horizon -")
    edit("(0.1,)]", "(0.1,)], [int(sys.argv[1])]")
    assert (sweep("3"), sweep("5")) == ("start", "start")
