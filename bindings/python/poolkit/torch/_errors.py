"""Errors that are both what PyTorch raises for a bad call and what the plain functions raise."""

import functools
from typing import Any, cast

from poolkit._call import Function


class BadValue(ValueError, RuntimeError):
    pass


class BadType(TypeError, RuntimeError):
    pass


class OutOfMemory(MemoryError, RuntimeError):
    pass


def raising_runtime_errors(function: Function) -> Function:
    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ValueError as error:
            raise BadValue(*error.args) from None
        except TypeError as error:
            raise BadType(*error.args) from None
        except MemoryError as error:
            raise OutOfMemory(*error.args) from None

    return cast(Function, call)
