"""The processes of one run, however they were started: by Lightning, `torchrun` or `srun`."""

import os

from pytorch_lightning import Trainer
from pytorch_lightning.plugins.environments import SLURMEnvironment, TorchElasticEnvironment

from morphoscale.errors import InputError


def place_process(trainer: Trainer) -> None:
    """Give this process its rank, or raise where the others would wait for it for ever."""
    devices, nodes = trainer.num_devices, trainer.num_nodes
    if TorchElasticEnvironment.detect():
        started = int(os.environ["WORLD_SIZE"])
        if started != devices * nodes:
            raise InputError(
                f"torchrun started {started} processes, but the run takes {devices * nodes}; "
                "set trainer.devices to --nproc-per-node, and +trainer.num_nodes to --nnodes"
            )
    elif devices * nodes == 1 or "NODE_RANK" in os.environ:
        return
    elif _srun_tasks() > 1:
        _place_srun_task(devices, nodes)
    elif nodes > 1:
        raise InputError(
            f"trainer.num_nodes={nodes} needs a process on each node; start it with srun or "
            "torchrun, or set NODE_RANK, MASTER_ADDR and MASTER_PORT"
        )


def connect(trainer: Trainer) -> None:
    """Meet the processes that started on their own, so that `broadcast` reaches them."""
    if _start_apart(trainer):
        assert trainer.strategy.launcher is not None
        trainer.strategy.launcher.launch(trainer.strategy.setup_environment, trainer=trainer)


def broadcast(trainer: Trainer, verdict: bool) -> bool:
    """The first process's verdict. The others wait here until it has one."""
    return trainer.strategy.broadcast(verdict) if _start_apart(trainer) else verdict


def _start_apart(trainer: Trainer) -> bool:
    """False if the first process starts the others, which it does only once there is work."""
    has_launcher = TorchElasticEnvironment.detect() or _srun_tasks() > 1
    return trainer.world_size > 1 and (has_launcher or trainer.num_nodes > 1)


def _srun_tasks() -> int:
    # A batch script is one process, though it has the SLURM_NTASKS of its whole job.
    is_script = os.getenv("ENVIRONMENT") == "BATCH" and "SLURM_STEP_NUM_TASKS" not in os.environ
    if is_script or "SLURM_PROCID" not in os.environ or not SLURMEnvironment.detect():
        return 1
    return int(os.environ["SLURM_NTASKS"])


def _place_srun_task(devices: int, nodes: int) -> None:
    """In the variables of Lightning's default environment.

    Its SLURM environment would allow only one task for each device, and take over requeueing.
    """
    tasks, given_nodes = _srun_tasks(), int(os.getenv("SLURM_NNODES", nodes))
    if given_nodes != nodes or tasks not in (nodes, nodes * devices):
        raise InputError(
            f"srun started {tasks} tasks on {given_nodes} nodes, but trainer.devices={devices} and "
            f"trainer.num_nodes={nodes}; start one task for each device, or for each node"
        )
    os.environ["NODE_RANK"] = os.environ["SLURM_NODEID"]
    if tasks > nodes:  # otherwise Lightning starts the further processes of each node
        os.environ["LOCAL_RANK"] = os.environ["SLURM_LOCALID"]
    names = os.getenv("SLURM_STEP_NODELIST") or os.environ["SLURM_NODELIST"]
    os.environ.setdefault("MASTER_ADDR", SLURMEnvironment.resolve_root_node_address(names))
    os.environ.setdefault("MASTER_PORT", str(15_000 + int(os.environ["SLURM_JOB_ID"]) % 10_000))
