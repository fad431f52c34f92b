"""Spells out poolkit's interfaces as lines of text, and finds the released lines that broke."""

import argparse
import contextlib
import importlib
import inspect
import io
import json
import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

from poolkit.cli import main
from poolkit.cli._parser import make_parser

FOLDER = Path(__file__).parent
each_release = pytest.mark.parametrize(
    "release", sorted(FOLDER.glob("[0-9]*.*")), ids=lambda folder: folder.name
)

PLAIN_MODULES = ["poolkit", *(f"poolkit.{n}" for n in ("cann", "cli", "reference", "testing"))]


def lines_of(path):
    return path.read_text().splitlines()


# ---- Python: `name(parameters)`, `name = 'constant'` or `name` ----


def _spell(name, value):
    if callable(value):
        parameters = inspect.signature(value).parameters.values()
        return f"{name}{inspect.Signature([p.replace(annotation=p.empty) for p in parameters])}"
    return f"{name} = {value!r}" if isinstance(value, str) and name[-1] != "_" else name


def _members(kind):
    """The public methods and properties that poolkit itself has given a class."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith("poolkit")]
    return sorted({name for base in ours for name in vars(base) if name[0] != "_"})


def python_names(*modules):
    for module in map(importlib.import_module, modules):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield _spell(path, value)
            for member in _members(value) if inspect.isclass(value) else []:
                yield _spell(f"{path}.{member}", getattr(value, member))


def undocumented(module):
    values = {name: getattr(module, name) for name in module.__all__}
    return [name for name, value in values.items() if callable(value) and not value.__doc__]


def _parameters(line):
    # A default such as <class 'str'> is no expression, so it stands as a string.
    text = re.sub(r"<[^>]*>", lambda default: repr(default[0]), line.partition("(")[2][:-1])
    return list(inspect.signature(eval(f"lambda {text}: None")).parameters.values())


def _takes_every_call_of(now, before):
    def described(parameters):
        return {
            p.name: (p.kind, repr(p.default), None if p.kind > p.VAR_POSITIONAL else position)
            for position, p in enumerate(parameters)
        }

    added = [p for p in now if p.name not in described(before)]
    return described(before).items() <= described(now).items() and all(
        p.default is not p.empty or p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in added
    )


def broken_names(released, today):
    today = {line.partition("(")[0]: line for line in today}

    def holds(line):
        now = today.get(line.partition("(")[0])
        both_callable = now and "(" in now and "(" in line
        return now == line or (
            both_callable and _takes_every_call_of(_parameters(now), _parameters(line))
        )

    return [line for line in released if not holds(line)]


# ---- The command: `subject: fact fact ...` ----


def command_flags(parser=None):
    parser = parser or make_parser()
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command in action.choices.values():
                yield from command_flags(command)
        elif action.option_strings and action.dest != "help":
            first, *aliases = action.option_strings
            facts = [
                "required" if action.required else f"default={action.default}",
                f"values={1 if action.nargs is None else action.nargs}",
                *([action.type.__name__] if action.type in (int, float) else []),
                *(f"choice={choice}" for choice in action.choices or []),
                *aliases,
            ]
            yield f"{parser.prog} {first}: {' '.join(facts)}"


def _typed_keys(value, path=""):
    if isinstance(value, dict):
        return {key for name in value for key in _typed_keys(value[name], f"{path}.{name}")}
    if isinstance(value, list):
        return {key for item in value for key in _typed_keys(item, f"{path}[]")}
    # What is installed differs between environments.
    return {path if path.startswith(".packages.") else f"{path}={type(value).__name__}"}


def json_keys():
    """Each check is of an output computed with other options, so that its report is full."""
    regions = "--boxes {0}/boxes.npy --output-size 2"
    operators = {
        "roi_align": ((1, 2, 4, 4), regions, "--aligned"),
        "roi_pool": ((1, 2, 4, 4), regions + " --spatial-scale 0.5", "--spatial-scale 1"),
        "max_pool": ((1, 2, 4, 4), "--kernel-size 2 --pads 1 1 0 0", "--pads 0 0 1 1"),
        "max_pool3d_grad": (
            (1, 2, 4, 4, 4),
            "--grad-output {0}/x.npy --kernel-size 2 --stride 1 --padding same",
            "--padding same_lower",
        ),
    }

    def keys(line):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            status = main([*line.split(), "--json"])
        return " ".join([f"status={status}", *sorted(_typed_keys(json.loads(printed.getvalue())))])

    yield f"poolkit info JSON: {keys('info')}"
    for name, (shape, options, confusion) in operators.items():
        with tempfile.TemporaryDirectory() as folder:
            np.save(f"{folder}/x", np.arange(np.prod(shape), dtype=np.float32).reshape(shape))
            np.save(f"{folder}/boxes", np.float32([[0, 0, 0, 3, 3]]))
            problem = f"{name} --x {folder}/x.npy {options.format(folder)}"
            assert main(f"run {problem} {confusion} --out {folder}/y.npy".split()) == 0
            yield f"poolkit check {name} JSON: {keys(f'check {problem} --actual {folder}/y.npy')}"


def broken_facts(released, today):
    def facts(lines):
        pairs = (line.split(": ") for line in lines)
        return {(subject, fact) for subject, words in pairs for fact in words.split()}

    before, now = facts(released), facts(today)
    commands = {subject.rpartition(" ")[0] for subject, _ in before}
    newly_required = {
        (subject, fact)
        for subject, fact in now - before
        if fact == "required" and subject.rpartition(" ")[0] in commands
    }
    return sorted((before - now) | newly_required)
