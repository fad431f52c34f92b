"""poolkit run."""

from argparse import Namespace

from poolkit.cli import _files
from poolkit.cli._job import compute


def run(flags: Namespace) -> int:
    job = compute(flags)
    stored = job.output_layout.to_stored(job.result)
    _files.write(flags.out, stored, job.inputs)
    print(f"{flags.out}: {_files.describe(stored)}{'' if _files.is_npy(flags.out) else ', raw'}")
    return 0
