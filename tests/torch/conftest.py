import pytest
import torch


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture
def launches(monkeypatch):
    """The names of the kernels that poolkit.torch has run."""
    from poolkit.torch import _job

    names, launch = [], _job.launch

    def recording(plan, *arguments):
        launch(plan, *arguments)
        names.append(plan.kernel_name)

    monkeypatch.setattr(_job, "launch", recording)
    return names
