"""When accelerate() holds, as a decorator and in blocks that overlap."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch_support import assert_identical

from poolkit.torch import _accelerate, accelerate

STOCK = torch._C._dispatch_dump("aten::max_pool2d_with_indices")


def is_on():
    return torch._C._dispatch_dump("aten::max_pool2d_with_indices") != STOCK


@pytest.fixture(autouse=True)
def ends_switched_off():
    yield
    assert not is_on()


@pytest.mark.parametrize("decorator", [lambda function: accelerate()(function), accelerate])
def test_a_decorated_function_may_recurse_and_raise(decorator):
    @decorator
    def states(depth):
        """Its docstring."""
        return [*states(depth - 1), is_on()] if depth else [1 / is_on()]

    assert not is_on() and states.__doc__ == "Its docstring."
    assert states(2) == [1, True, True]
    with pytest.raises(TypeError):
        states("deep")


def test_decorating_keeps_the_state_and_may_switch_off():
    with accelerate():
        off = accelerate(False)(is_on)
        assert (is_on(), off(), is_on()) == (True, False, True)


def test_a_generator_is_accelerated_only_while_it_runs():
    @accelerate()
    def states():
        yield is_on()
        yield is_on()

    assert [(inside, is_on()) for inside in states()] == [(True, False)] * 2


def test_coroutines_may_end_in_any_order():
    @accelerate()
    async def state_after(turns):
        for _ in range(turns):
            await asyncio.sleep(0)
        return is_on()

    async def both():
        return await asyncio.gather(state_after(1), state_after(3))

    assert asyncio.run(both()) == [True, True]


def test_the_switch_holds_until_the_last_thread_leaves():
    entered, released = threading.Event(), threading.Event()

    @accelerate()
    def outlast():
        entered.set()
        released.wait()
        return is_on()

    with ThreadPoolExecutor(1) as pool:
        with accelerate():
            later = pool.submit(outlast)
            entered.wait()
        released.set()
        assert later.result()


def test_a_switch_within_a_block_ends_with_it():
    with accelerate(False):
        accelerate()
        assert is_on()


def test_switching_for_ever_keeps_no_history():
    for _ in range(50):
        accelerate(False)
    assert len(_accelerate._requests) <= 2


def test_a_decorated_function_may_be_compiled(launches):
    torch.compiler.reset()
    x, pool = torch.randn(1, 2, 4, 4), torch.nn.MaxPool2d(2)
    compiled = torch.compile(accelerate()(lambda x: pool(x.sin())), backend="eager")
    assert_identical([compiled(x), compiled(x)], [pool(x.sin())] * 2)
    assert len(launches) == 2
