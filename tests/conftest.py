import pytest
import torch

from morphoscale.ops.cpu import launch


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def three_parts(monkeypatch):
    """Split even tiny kernel launches, unevenly."""
    threads = torch.get_num_threads()
    monkeypatch.setattr(launch, "_SMALLEST_PARALLEL_JOB", 0)
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(threads)
