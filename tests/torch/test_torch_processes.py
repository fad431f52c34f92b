"""Threads, DataLoader workers and DistributedDataParallel."""

import os
import subprocess
import sys

import torch
import torch.distributed as dist
from torch_support import assert_identical, random_boxes

import poolkit.torch as pt


class Detector(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.stem = torch.nn.Conv2d(3, 8, 3, padding=1)
        self.unused_level = torch.nn.Conv2d(8, 8, 1)
        self.head = torch.nn.Linear(8 * 4, 1)

    def forward(self, images, boxes):
        x = pt.max_pool2d(self.stem(images), 3, 2, 1)
        # No box reaches the second level, and DDP must still get a gradient for it.
        pooled = pt.multilevel_roi_align([x, self.unused_level(x)], boxes, 2, [0.5, 0.01])
        pooled = pooled + pt.roi_align(x, boxes, 2, 0.5) + pt.roi_pool(x, boxes, 2, 0.5)
        return self.head(pooled.flatten(1)).square().mean()


def gradients(model, share):
    torch.manual_seed(1)
    images, boxes = torch.randn(2, 3, 16, 16), [random_boxes(4, 16), random_boxes(4, 16)]
    model(images[share], boxes[share]).backward()
    return [parameter.grad for parameter in model.parameters()]


def train_one_rank(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    dist.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(Detector())
    torch.save(gradients(model, slice(rank, rank + 1)), f"{folder}/{rank}.pt")
    dist.destroy_process_group()


def test_two_processes_give_the_gradients_of_one(tmp_path):
    torch.multiprocessing.spawn(train_one_rank, (tmp_path,), nprocs=2)
    expected = gradients(Detector(), slice(None))
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)


def test_a_forked_worker_does_not_hang():
    x, boxes = torch.randn(1, 128, 64, 64), [random_boxes(100, 64)]

    def pool(_):
        return pt.roi_align(pt.max_pool2d(x, 2), boxes, 7), torch.max_pool2d(x, 3)

    with pt.accelerate():
        expected = pool(None)  # Starts the parent's threads.
        loader = torch.utils.data.DataLoader(
            [0], collate_fn=pool, num_workers=1, multiprocessing_context="fork", timeout=60
        )
        assert_identical(next(iter(loader)), expected)


def test_work_runs_on_pytorchs_threads_and_one_openmp_runtime():
    source = """
import os, poolkit, poolkit.torch, torch
def threads_started(count):
    torch.set_num_threads(count)
    before = len(os.listdir("/proc/self/task"))
    poolkit.torch.roi_align(torch.empty(1, 512, 64, 64), torch.zeros(500, 5), 7)
    return len(os.listdir("/proc/self/task")) - before
poolkit.set_num_threads(8)
print(threads_started(1), threads_started(3))
maps = {line.split()[-1] for line in open("/proc/self/maps")}
print(sum(os.path.basename(path).startswith(("libgomp", "libomp", "libiomp")) for path in maps))
"""
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, check=True
    )
    assert done.stdout.split() == ["0", "2", "1"]
