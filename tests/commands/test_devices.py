"""Devices, precision and clusters. What this machine lacks is stood in for."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from fixtures import ROOT, result_of, run_folders, write_cells
from processes import Command

from morphoscale.errors import InputError
from morphoscale.runs import machine
from morphoscale.runs.checkpoints import KEY, read_checkpoint
from morphoscale.runs.checks import check_run
from morphoscale.runs.grid import compose_grid

SMOKE = ("budget=smoke", "data.test_size=1", "data.validation_size=1", "model=cnn")
SMALL = (*SMOKE, "recipe.steps=5", "recipe.batch_size=2")
ON_CPU = (*SMALL, "trainer.accelerator=cpu")
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update it"


def check(*overrides):
    [cell] = compose_grid([*SMALL, *overrides])
    return check_run(cell.run())


def trainer_config(**trainer):
    usual = {"accelerator": "cpu", "devices": 1, "precision": "auto"}
    return {"trainer": usual | trainer, "threads": 1, "workers": 0}


@pytest.fixture
def environment(monkeypatch):
    """Variables that are gone after the test, whoever sets them."""
    monkeypatch.setattr(os, "environ", dict(os.environ))
    return os.environ


@pytest.fixture
def cuda_fails(monkeypatch):
    def fail_with(message):
        def init():
            raise RuntimeError(message)

        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
        monkeypatch.setattr(torch.cuda, "init", init)

    return fail_with


def test_a_run_names_its_device_and_why_it_is_not_the_gpu(cli, cuda_fails):
    cuda_fails(OLD_DRIVER)
    out = cli("train", *SMALL, "trainer.precision=32-true").out
    for text in (out, (run_folders()[0] / "train.log").read_text()):
        assert "Device: cpu" in text and "precision 32-true" in text
        assert "too old (found version 11040)" in text
    assert "too old" in cli("train", *SMALL, "trainer.accelerator=gpu", fails=True).err


def test_having_no_gpu_is_no_fault(cuda_fails):
    cuda_fails("Found no NVIDIA driver on your system. Please check")
    assert machine.gpu_fault() is None


def test_only_a_run_that_asks_takes_the_slow_deterministic_paths(monkeypatch, environment):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr("pytorch_lightning.accelerators.cuda.num_cuda_devices", lambda: 1)
    for asked in ({"deterministic": True}, {}):
        config = trainer_config(accelerator="auto", precision="32-true", **asked)
        assert machine.build_trainer(config).strategy.root_device.type == "cuda"
        assert torch.are_deterministic_algorithms_enabled() == bool(asked)


def test_a_resumed_run_keeps_its_precision(cli, interrupted, monkeypatch):
    cli("train", *ON_CPU, "trainer.precision=32-true", "paths.outputs=straight")
    monkeypatch.setattr(machine, "computes_in_bfloat16", lambda _: False)
    interrupted(2, *ON_CPU)
    monkeypatch.setattr(machine, "computes_in_bfloat16", lambda _: True)
    monkeypatch.setattr("morphoscale.runs.provenance.processor", lambda: "a newer one")
    cli("train", *ON_CPU)
    [straight], [resumed] = run_folders("straight"), run_folders()
    assert (resumed / "curves.csv").read_text() == (straight / "curves.csv").read_text()
    first = result_of(straight)["hardware"]
    assert result_of(resumed)["hardware"] == first | {"device": "a newer one", "earlier": [first]}


def test_a_checkpoint_without_its_precision_is_not_credited_with_one(cli, interrupted, monkeypatch):
    monkeypatch.setattr(machine, "computes_in_bfloat16", lambda _: False)
    interrupted(2, *ON_CPU)
    [path] = Path("outputs").glob("runs/*/last.ckpt")
    checkpoint = read_checkpoint(path)
    del checkpoint[KEY]["hardware"]  # as the first release stored it
    torch.save(checkpoint, path)
    assert "does not record its precision" in interrupted(3, *ON_CPU).out
    cli("train", *ON_CPU)
    hardware = result_of(path.parent)["hardware"]
    assert hardware["precision"] == "32-true" and hardware["earlier"] == [{"precision": "unknown"}]


def test_gradients_are_clipped_under_mixed_precision(cli):
    write_cells(Path("cells"))  # small images, because bfloat16 may be emulated
    mixed = ["data=folder", "data.root=cells", "model=cnn", "trainer.precision=bf16-mixed"]
    brief = ["budget=smoke", "recipe.steps=2", "recipe.batch_size=2", "recipe.crop=16"]
    cli("train", *mixed, *brief, "+trainer.gradient_clip_val=1e-12,1e12")
    ends = {}
    for folder in run_folders():
        limit = result_of(folder)["config"]["trainer"]["gradient_clip_val"]
        [optimizer] = read_checkpoint(folder / "last.ckpt")["optimizer_states"]
        ends[limit] = max(state["exp_avg"].abs().max() for state in optimizer["state"].values())
    assert ends[1e-12] < 1e-11 and ends[1e12] > 1e-4


def test_parallel_jobs_take_different_gpus(tmp_path):
    with (
        machine.claim_gpu(tmp_path, 0, 2) as first,
        machine.claim_gpu(tmp_path, 2, 2) as second,
        machine.claim_gpu(tmp_path, 3, 2) as third,
    ):
        assert (first, second, third) == (0, 1, 1)


def test_a_slurm_job_keeps_to_its_cores(cli, monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    monkeypatch.setattr(machine, "_DEFAULT_THREADS", 8)
    cli("train", *SMALL)
    assert result_of(run_folders()[0])["hardware"]["threads"] == 1


@pytest.mark.parametrize("asked", ["accelerator=gpu", "devices=[0]", "devices=-1"])
def test_a_login_node_needs_no_gpu(cuda_fails, asked):
    cuda_fails("Found no NVIDIA driver on your system")
    assert check("launcher=slurm", f"trainer.{asked}") == 1
    with pytest.raises(InputError, match=r"choose trainer\.precision"):
        check("launcher=slurm", f"trainer.{asked}", "trainer.precision=8")


def test_only_the_first_node_writes(monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    assert machine.is_first_process()
    monkeypatch.setenv("NODE_RANK", "1")
    assert not machine.is_first_process()


def srun(task, tasks, nodes):
    """The variables that srun gives one of its tasks."""
    node, local = divmod(task, tasks // nodes)
    values = {"PROCID": task, "NODEID": node, "LOCALID": local, "NNODES": nodes, "JOB_ID": 7}
    values |= {"NTASKS": tasks, "STEP_NUM_TASKS": tasks, "NODELIST": "127.0.0.[1-2]"}
    return {f"SLURM_{name}": str(value) for name, value in values.items()}


@pytest.mark.parametrize(
    ("task", "tasks", "rank"), [(0, 4, 0), (1, 4, 1), (3, 4, 3), (0, 2, 0), (1, 2, 2)]
)
def test_ranks_under_srun(environment, task, tasks, rank):
    """Two nodes of two devices, with a task for each device or for each node."""
    environment |= srun(task, tasks, nodes=2)
    strategy = machine.build_trainer(trainer_config(devices=2, num_nodes=2)).strategy
    assert 2 * strategy.node_rank + strategy.local_rank == rank
    assert machine.is_first_process() == (rank == 0)
    assert strategy.cluster_environment.creates_processes_externally == (tasks == 4)
    assert strategy.cluster_environment.main_address == "127.0.0.1"


def test_slurm_tasks_that_share_no_run_are_left_alone(environment):
    environment |= srun(1, 2, nodes=1)
    machine.build_trainer(trainer_config())
    assert machine.is_first_process()
    environment |= srun(0, 2, nodes=1) | {"ENVIRONMENT": "BATCH"}
    del environment["SLURM_STEP_NUM_TASKS"]  # a batch script without srun starts its own ranks
    trainer = machine.build_trainer(trainer_config(devices=2))
    assert not trainer.strategy.cluster_environment.creates_processes_externally


@pytest.mark.parametrize(
    ("variables", "settings", "message"),
    [
        ({}, {"num_nodes": 2}, "start it with srun"),
        (srun(0, 2, nodes=2), {"devices": 2}, "2 tasks on 2 nodes"),
        (srun(0, 3, nodes=1), {"devices": 2}, "3 tasks on 1 nodes"),
        ({"TORCHELASTIC_RUN_ID": "a", "WORLD_SIZE": "2"}, {}, "set trainer.devices"),
    ],
)
def test_processes_that_would_never_meet_are_refused(environment, variables, settings, message):
    environment |= variables
    with pytest.raises(InputError, match=message):
        machine.build_trainer(trainer_config(**settings))


def loopback():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(probe.getsockname()[1])}


@pytest.mark.slow
def test_a_finished_run_under_torchrun(cli):
    cli("train", *ON_CPU)
    flags = ["--nproc-per-node=2", "--master-addr=127.0.0.1"]
    flags.append(f"--master-port={loopback()['MASTER_PORT']}")
    torchrun = [sys.executable, "-m", "torch.distributed.run", *flags, ROOT / "train.py"]
    out = subprocess.check_output([*torchrun, *ON_CPU, "trainer.devices=2"], text=True, timeout=200)
    assert out.count("Finished earlier") == 1


def test_two_nodes_under_srun_train_one_run(cli):
    words, meeting = [*ON_CPU, "+trainer.num_nodes=2"], loopback()
    tasks = [Command("train", *words, env=meeting | srun(task, 2, nodes=2)) for task in range(2)]
    assert [task.wait() for task in tasks] == [0, 0], [task.output for task in tasks]
    [folder] = run_folders()
    assert result_of(folder)["hardware"]["devices"] == 2
    assert (folder / "train.log").read_text().count("Device: 2 × cpu") == 1
