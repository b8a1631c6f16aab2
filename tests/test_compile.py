"""The steps of a frozen run, and the jobs that are made of them."""

import getpass
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from conftest import unavailable
from local_server import free_port, until
from made_up import QUICK, as_options, photo, save, write_classes

from convpipe.pipeline.stages import STAGES

STEPS = ["freeze", *(stage.name for stage in STAGES)]
AWKWARD = "it's $(HOME) 100% {{$.x}} `id`"
ON_GPUS = as_options(
    {"cluster.gpus": 4, "cluster.workers": 3, "cluster.cpus": 8, "cluster.memory_gib": 32, "cluster.secret": "keys"}
)
SLURM = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/ctld.pid
SlurmdPidFile={folder}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=2
NodeName=localhost NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=localhost Default=YES State=UP
"""


def the_run():
    (path,) = Path("convpipe-workspace/runs").glob("*/run.json")
    return json.loads(path.read_text())


def test_the_steps_of_a_kubernetes_job_make_a_whole_run_that_later_files_do_not_change(cli):
    data = write_classes(Path(AWKWARD), 8)
    (job,) = yaml.safe_load_all(cli("compile", data, "--to", "kubernetes", *as_options(QUICK))[1])
    pod = job["spec"]["template"]["spec"]
    containers = [*pod["initContainers"], *pod["containers"]]
    assert [one["name"] for one in containers] == STEPS and containers[0]["volumeMounts"][0]["mountPath"] == str(
        Path.cwd()
    )
    commands = [[word.replace("$(RUN)", "a-1").replace("$$", "$") for word in one["command"][1:]] for one in containers]
    assert cli(*commands[0])[0] == 0
    save(photo(99), data / "red/late.png")
    assert cli(*commands[0])[0] == 0  # as when the pod is started again
    status, _, err = cli(*commands[2])
    assert status == 2 and "has not done ingest" in err
    assert [cli(*command)[0] for command in commands[1:-1]] == [0] * 7 and the_run()["status"] == "unfinished"
    result = json.loads(cli(*commands[-1], "--json")[1])
    assert sum(result["data"]["examples"].values()) == 24 and [one["name"] for one in result["stages"]] == STEPS[1:]
    assert the_run()["status"] == "done" and Path(result["pushed"], "saved_model.pb").exists()


def test_a_step_with_other_code_is_refused(cli, colours, monkeypatch):
    assert cli("stage", "freeze", "--run", "a", "--config", colours)[0] == cli("stage", "ingest", "--run", "a")[0] == 0
    monkeypatch.setattr("convpipe.pipeline.dependencies.library_version", lambda name: "other")
    status, _, err = cli("stage", "validate", "--run", "a")
    assert status == 2 and "other versions" in err


def test_only_the_stages_that_run_networks_hold_gpus(cli, colours):
    text = cli("compile", colours, "--to", "kubernetes", "--every", "6h", *ON_GPUS)[1]
    build, template, _, _, evaluate, *_, main = yaml.safe_load_all(text)
    assert [one["metadata"]["name"] for one in (build, evaluate)] == [
        "convpipe-colours-build",
        "convpipe-colours-evaluate",
    ]
    assert re.findall(r"nvidia.com/gpu: '(\d)'", text) == ["1", "4", "1"] and "nvidia.com" not in str(main)
    assert (main["kind"], main["spec"]["schedule"]) == ("CronJob", "0 */6 * * *")
    job = template["spec"]["jobTemplate"]["spec"]
    (container,) = job["template"]["spec"]["containers"]
    config = json.loads(container["env"][-1]["value"].replace("$(RANK)", "2"))
    assert (job["parallelism"], config["cluster"]["worker"][2]) == (
        3,
        "convpipe-colours-train-2.convpipe-colours-train:2222",
    )
    lines = [
        shlex.split(line)
        for line in cli("compile", colours, "--to", "slurm", *ON_GPUS)[1].splitlines()
        if line.startswith("submit ")
    ]
    assert [line[1] for line in lines] == STEPS
    assert [(line[1], line[2]) for line in lines if "--gpus-per-node=4" in line] == [("train", "--ntasks=3")]
    assert [line[1] for line in lines if "--gpus-per-node=1" in line] == ["build", "evaluate"]
    assert '"device": "gpu"' in lines[0][-1]


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--cron", "0 3 * * *", *ON_GPUS]], ids=["plain", "scheduled on GPUs"])
def test_the_manifests_validate(cli, colours, options):
    import kubernetes_validate

    manifests = list(yaml.safe_load_all(cli("compile", colours, "--to", "kubernetes", *options)[1]))
    for manifest in manifests:
        kubernetes_validate.validate(manifest, "1.33", strict=True)
    manifests[-1]["spec"]["misspelt"] = 1
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(manifests[-1], "1.33", strict=True)


@pytest.mark.slow
def test_kubeflow_runs_the_pipeline(cli):
    from kfp import components, local

    data = write_classes(Path(AWKWARD), 8)
    text = cli("compile", data, "--to", "kubeflow", "--every", "1d", *ON_GPUS)[1]
    assert text.count("resourceType: nvidia.com/gpu") == 3 and "--cron-expression '0 0 0 * * *'" in text
    assert cli("compile", data, "--to", "kubeflow", "-o", "pipeline.yaml", *as_options(QUICK))[0] == 0
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root="outputs")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
        components.load_component_from_file("pipeline.yaml")()
    assert the_run()["status"] == "done" and Path(the_run()["pushed"]).name == "1"


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """One node, of the tests' own, on the loopback interface."""
    if not all(map(shutil.which, ("slurmctld", "slurmd", "sbatch", "munged"))):
        unavailable("Slurm is not installed: apt install slurmctld slurmd slurm-client munge")
    folder, host = tmp_path_factory.mktemp("s"), socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(
        SLURM.format(host=host, ports=[free_port(), free_port()], user=getpass.getuser(), folder=folder)
    )
    (folder / "key").write_bytes(os.urandom(128))
    (folder / "key").chmod(0o600)
    (folder / "spool").mkdir()
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    files = [
        f"--{name}={folder}/{file}"
        for name, file in (
            ("socket", "munge.socket"),
            ("key-file", "key"),
            ("pid-file", "m.pid"),
            ("seed-file", "seed"),
        )
    ]
    with ExitStack() as stack:
        for command in (["munged", "-F", "--force", *files], ["slurmctld", "-D"], ["slurmd", "-D", "-N", "localhost"]):
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            until((folder / "munge.socket").exists)
        until(lambda: b"idle\n" in subprocess.run(["sinfo", "-h", "-o", "%t"], capture_output=True).stdout)
        yield
        subprocess.run(["scancel", "--partition=all"], check=True)


@pytest.mark.slow
def test_slurm_runs_the_script_with_two_workers(cli, slurm):
    data = write_classes(Path(AWKWARD), 8)
    assert cli("compile", data, "--to", "slurm", "-o", "job.sh", *as_options(QUICK | {"cluster.workers": 2}))[0] == 0
    subprocess.run(["sbatch", "job.sh"], check=True)
    until(lambda: not subprocess.check_output(["squeue", "-h"]), 400)
    logs = "".join(path.read_text() for path in sorted(Path().rglob("*.log")))
    assert "2 workers" in logs and the_run()["status"] == "done", logs


@pytest.mark.parametrize(("given", "plain"), [("0 3 * * 7", "0 3 * * 0"), ("0 3 * * 5-7", "0 3 * * 0,5,6")])
def test_sunday_is_0_for_a_cluster(cli, given, plain):
    manifest = cli("compile", "sample:digits", "--to", "kubernetes", "--cron", given)[1]
    assert f"schedule: {plain}\n" in manifest and "fsGroup: 1000" in manifest


@pytest.mark.parametrize("cron", ["0 3 L * *", "0 3 * * 1#2", "0 3 * * 5L"])
def test_cron_forms_that_a_cluster_rejects(cli, cron):
    status, _, error = cli("compile", "sample:digits", "--to", "kubernetes", "--cron", cron)
    assert status == 2 and "Name the days" in error


def test_slurms_memory_is_for_each_worker(cli):
    settings = (f"--set=cluster.{one}" for one in ("workers=2", "cpus=4", "memory_gib=8"))
    script = cli("compile", "sample:digits", "--to", "slurm", *settings)[1]
    assert "--ntasks=2 --cpus-per-task=4 --mem-per-cpu=2048M" in script


def test_the_slurm_script_drops_the_resources_of_the_job_that_runs_it(cli):
    head = cli("compile", "sample:digits", "--to", "slurm")[1].partition("submit()")[0]
    names = ["SLURM_MEM_PER_CPU", "SLURM_CPU_BIND", "SLURM_TRES_PER_TASK", "SLURM_GPUS", "SLURM_CONF"]
    left = subprocess.check_output(["sh", "-c", head + "env"], env=os.environ | dict.fromkeys(names, "1"), text=True)
    assert [name for name in names if f"{name}=" in left] == ["SLURM_CONF"]
