"""PyTorch and torchvision."""

import copy
from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
import torchvision

from bench.case import Case, Runner

AnyCase = TypeVar("AnyCase", bound=Case[Any])


def version() -> str:
    """Name both releases."""
    return f"{torch.__version__}, torchvision {torchvision.__version__}"


def _as_tensors(value: Any) -> Any:
    if isinstance(value, np.ndarray):  # By way of integers, since from_numpy knows no bfloat16.
        bits = torch.from_numpy(value.view(f"i{value.itemsize}"))
        return bits.view(getattr(torch, value.dtype.name))
    return list(map(_as_tensors, value)) if isinstance(value, list) else value


def with_tensors(case: AnyCase) -> AnyCase:
    """View the same memory as tensors."""
    twin = copy.copy(case)
    vars(twin).update({name: _as_tensors(value) for name, value in vars(case).items()})
    return twin


def runners(case: Case[Any], threads: int) -> Iterator[Runner]:
    """Offer the entry's calls. Each turn sets the thread count, which is the process's."""
    for configuration, run in with_tensors(case).pytorch(torch).items():
        yield Runner(configuration, run, before_turn=partial(torch.set_num_threads, threads))
