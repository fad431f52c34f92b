"""A signal ends the command wherever it is, and leaves the files as they were."""

import signal
import subprocess
import sys

import numpy as np
import pytest

PROLOGUE = """
import os, shutil, signal, sys, threading
import poolkit, poolkit.cli
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGTERM, signal.SIG_DFL)
"""

# The sender gets the GIL only once the kernel has released it, and the kernel would take hours.
IN_A_KERNEL = """
poolkit.set_simd_target("none")
sys.setswitchinterval(1e3)
running, run = threading.Event(), poolkit._arrays.NumPy.run
poolkit._arrays.NumPy.run = lambda *arguments: (running.set(), run(*arguments))
threading.Thread(target=lambda: (running.wait(), os.kill(os.getpid(), {number}))).start()
sys.argv += ["--kernel-size", "1024", "--stride", "1", "--padding", "512"]
"""

IN_THE_WRITE = """
shutil.copymode = lambda *paths: signal.raise_signal({number})
sys.argv += ["--kernel-size", "2"]
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", [IN_A_KERNEL, IN_THE_WRITE], ids=["kernel", "write"])
def test_a_signal_ends_the_command(moment, number, tmp_path):
    x, out = tmp_path / "x.npy", tmp_path / "y.npy"
    np.save(x, np.zeros((1, 2048, 2048), np.uint8))
    out.write_bytes(b"before")
    source = f"{PROLOGUE}{moment.format(number=int(number))}poolkit.cli.main()"
    line = [sys.executable, "-c", source, "run", "max_pool", "--x", x, "--out", out]
    done = subprocess.run(line, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (-number, b"")
    assert sorted(tmp_path.iterdir()) == [x, out] and out.read_bytes() == b"before"


def test_the_callers_handlers_come_back(command):
    before = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert (
        command("run max_pool --x x.npy --kernel-size 1 --out y.npy", x=np.ones((1, 2))).status == 0
    )
    assert [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)] == before
