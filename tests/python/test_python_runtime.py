"""Settings, explain(), threads, fork, and what importing costs."""

import os
import pickle
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import poolkit

X = np.random.default_rng(0).normal(size=(2, 128, 32, 32)).astype(np.float32)
BOXES = np.float32([[row % 2, row, 2, 30, 31 - row] for row in range(16)])


@pytest.fixture(autouse=True)
def restore_settings():
    threads, target = poolkit.get_num_threads(), poolkit.simd_target()
    yield
    poolkit.set_num_threads(threads)
    poolkit.set_simd_target(target)


def run_python(source, **environment):
    command = [sys.executable, "-c", textwrap.dedent(source)]
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize("target", poolkit.simd_targets())
@pytest.mark.parametrize("threads", [1, 2, 5])
def test_settings_choose_the_kernel_and_leave_the_bits(target, threads):
    poolkit.set_simd_target(target)
    poolkit.set_num_threads(threads)
    assert (poolkit.simd_target(), poolkit.get_num_threads()) == (target, threads)
    kernel = poolkit.explain(poolkit.roi_align, X, BOXES, 7).kernel_name
    assert kernel.startswith("reference" if target == "none" else f"{target}/")
    assert_array_equal(poolkit.roi_align(X, BOXES, 7), poolkit.reference.roi_align(X, BOXES, 7))


def test_bad_settings_are_refused():
    for count in (0, 2**40):
        with pytest.raises(ValueError, match=f"count is {count}"):
            poolkit.set_num_threads(count)
    with pytest.raises(TypeError, match=r"count is 2\.0"):
        poolkit.set_num_threads(2.0)
    with pytest.raises(ValueError, match="mmx"):
        poolkit.set_simd_target("mmx")


def test_explain_plans_without_running():
    out = np.zeros((16, 128, 7, 5), np.float32)
    explanation = poolkit.explain(poolkit.reference.roi_align, X, BOXES, (7, 5), out=out)
    assert explanation == poolkit.Explanation("reference", 0, out.shape)
    assert not out.any()
    assert poolkit.explain(poolkit.cann.max_pool, X, [3]).output_shape == (2, 128, 30, 30)
    with pytest.raises(ValueError, match="kernel_size"):
        poolkit.explain(poolkit.max_pool2d, X, 33)
    with pytest.raises(TypeError, match="must be an operator"):
        poolkit.explain(np.max, X)


def test_workspace_is_per_thread_and_no_copy_of_the_input():
    x = np.empty((1, 1024, 50, 76), np.float32)
    sizes = []
    for threads in (1, 2):
        poolkit.set_num_threads(threads)
        sizes.append(poolkit.explain(poolkit.roi_align, x, np.zeros((300, 5)), 7).workspace_size)
    assert 0 < sizes[0] < sizes[1] < x.nbytes / 2


def test_other_threads_run_during_a_call():
    x = np.ones((1, 64, 96, 96), np.float32)
    out = np.zeros_like(x)
    call = threading.Thread(target=lambda: poolkit.reference.max_pool2d(x, 21, 1, 10, out=out))
    call.start()
    # With the GIL held, Python could see `out` only before or after the call.
    seen_half_written = False
    while call.is_alive() and not seen_half_written:
        seen_half_written = bool(out[0, 0, 0, 0] and not out[0, -1, -1, -1])
    call.join()
    assert seen_half_written


def test_many_callers_at_once():
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda size: poolkit.roi_align(X, BOXES, size), [5, 7] * 6))
    for size, group in ((5, results[::2]), (7, results[1::2])):
        assert_array_equal(group, [poolkit.reference.roi_align(X, BOXES, size)] * 6)


def test_a_forked_child_computes_after_its_parent_used_threads():
    run_python("""
        import os, signal, numpy as np, poolkit
        x = np.random.default_rng(0).normal(size=(2, 256, 64, 64)).astype(np.float32)
        boxes = [[0, 0, 0, 60, 60], [1, 5, 5, 50, 40]] * 20
        def compute():
            return poolkit.roi_align(x, boxes, 7).tobytes(), poolkit.max_pool2d(x, 2).tobytes()
        poolkit.set_num_threads(3)
        expected = compute()
        if os.fork() == 0:
            signal.alarm(60)
            poolkit.set_num_threads(3)
            os._exit(int(compute() != expected or poolkit.get_num_threads() != 1))
        assert os.wait()[1] == 0
    """)


def test_numpy_is_the_only_import():
    done = run_python("""
        import sys, numpy
        before = set(sys.modules)
        import poolkit
        poolkit.max_pool1d(numpy.ones((1, 2)), 2)
        print(*{name.partition(".")[0] for name in set(sys.modules) - before})
    """)
    assert set(done.stdout.split()) - sys.stdlib_module_names - {"numpy"} == {"poolkit"}


def test_environment_variables():
    source = "import numpy, poolkit; poolkit.roi_pool(numpy.ones((1, 1, 2, 2), 'f'), [[0] * 5], 1)"
    done = run_python(source, POOLKIT_VERBOSE="1", POOLKIT_SIMD="none")
    assert "poolkit: roi_pool" in done.stderr and "| reference |" in done.stderr


def test_functions_can_be_sent_to_another_process():
    for function in (poolkit.max_pool2d, poolkit.reference.max_pool2d, poolkit.cann.max_pool):
        assert pickle.loads(pickle.dumps(function)) is function
