"""Times the CUDA kernels beside PyTorch's and torchvision's: python -m bench.cuda_compare."""

import argparse
import statistics
import sys
from collections import defaultdict
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

import poolkit
from bench import workloads
from bench.cuda_cases import Case, Setting, cases
from bench.cuda_timing import copy_bandwidth, seconds_per_call

SPEEDUP_TARGETS = {
    "roi_align": 2.0,
    "roi_align backward": 1.0,
    "roi_pool": 2.0,
    "roi_pool backward": 1.0,
    "max_pool": 1.5,
}
BANDWIDTH_TARGET = 0.75
MOST_FLOAT32_DIFFERENCE = 1e-3
"""torchvision's GPU kernels fuse multiplies and adds, which moves their samples slightly."""


def difference(case: Case) -> float:
    """Give the norm of the difference between the two results, relative to the peer's norm."""
    ours, theirs = (cast(Tensor, call()).float() for call in (case.ours, case.theirs))
    return float(torch.dist(ours, theirs) / torch.linalg.vector_norm(theirs))


def _verdict(value: float, target: float | None) -> str:
    return "" if target is None else f" (target {target}: {'met' if value >= target else 'MISSED'})"


def compare(file: Path, setting: Setting, bandwidth: float) -> bool:
    """Print one table, and tell whether the libraries' results agreed."""
    print(f"\n## {setting.dtype}, {'channels-last' if setting.channels_last else 'planar'}\n")
    print("| Operator | Workload | poolkit, us | Peer, us | Speed-up | Of copy | Difference |")
    print("|---|---|--:|--:|--:|--:|--:|")
    speedups: defaultdict[str, list[float]] = defaultdict(list)
    shares, differences = [], []
    for case in cases(workloads.load(file), setting):
        differences.append(difference(case))
        ours, theirs = seconds_per_call(case.ours), seconds_per_call(case.theirs)
        speedups[case.operator].append(theirs / ours)
        if case.streamed_bytes:
            shares.append(case.streamed_bytes / ours / bandwidth)
        share = f"{shares[-1]:.0%}" if case.streamed_bytes else ""
        print(
            f"| {case.operator} | {case.workload} | {ours * 1e6:.1f} | {theirs * 1e6:.1f} "
            f"| {theirs / ours:.2f} | {share} | {differences[-1]:.1e} |"
        )
    print("\nGeometric means:\n")
    for operator, values in speedups.items():
        mean = statistics.geometric_mean(values)
        print(f"- {operator}: {mean:.2f}x{_verdict(mean, SPEEDUP_TARGETS.get(operator))}")
    if shares:
        mean = statistics.geometric_mean(shares)
        print(f"- share of the copy bandwidth: {mean:.2f}{_verdict(mean, BANDWIDTH_TARGET)}")
    # In float16 torchvision computes even its coordinates in float16, so only float32 is judged.
    return setting.dtype != torch.float32 or all(d <= MOST_FLOAT32_DIFFERENCE for d in differences)


def main() -> None:
    """Compare in float32 and float16, and in both layouts."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=Path, default=workloads.DEFAULT_FILE)
    parser.add_argument(
        "--least-elements",
        type=int,
        default=1 << 26,
        help="grow each batch until its input or output has this many elements",
    )
    arguments = parser.parse_args()
    if not (poolkit.has_cuda() and torch.cuda.is_available()):
        sys.exit("This needs a GPU, and poolkit built with -DPOOLKIT_CUDA=ON.")

    torch.manual_seed(0)
    bandwidth = copy_bandwidth()
    print(f"# {torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"\nCopy bandwidth: {bandwidth / 1e9:.0f} GB/s")
    agreed = [
        compare(arguments.workloads, Setting(dtype, last, arguments.least_elements), bandwidth)
        for dtype in (torch.float32, torch.float16)
        for last in (False, True)
    ]
    if not all(agreed):
        sys.exit(f"A float32 result differs from the peer's by over {MOST_FLOAT32_DIFFERENCE}.")


if __name__ == "__main__":
    main()
