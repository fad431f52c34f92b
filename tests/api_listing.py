"""Spells out a module's public API, for the tests that keep it from shrinking."""

import inspect


def _signature(value):
    signature = inspect.signature(value)
    parameters = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
    return inspect.Signature(parameters)


def listing(module):
    """Each public name, with its arguments and their defaults if it can be called."""
    values = {name: getattr(module, name) for name in module.__all__}
    return {
        f"{module.__name__}.{name}{_signature(value) if callable(value) else ''}"
        for name, value in values.items()
    }


def undocumented(module):
    values = {name: getattr(module, name) for name in module.__all__}
    return [name for name, value in values.items() if callable(value) and not value.__doc__]
