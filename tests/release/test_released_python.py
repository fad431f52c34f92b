"""The released functions and command still take every call. Additions are free."""

import pytest
from tests.release import interfaces
from tests.release.interfaces import broken_facts, broken_names, each_release, lines_of


@each_release
def test_names_and_signatures(release):
    today = interfaces.python_names(*interfaces.PLAIN_MODULES)
    assert broken_names(lines_of(release / "python.txt"), today) == []


@each_release
def test_flags_and_json_keys(release):
    today = [*interfaces.command_flags(), *interfaces.json_keys()]
    assert broken_facts(lines_of(release / "command.txt"), today) == []


@pytest.mark.parametrize(
    ("today", "breaks"),
    [
        ("f(x, n=0, new=1, *, also=<class 'str'>, out=None, **more)", False),
        ("g(x, n=0, *, out=None)", True),
        ("f", True),
        ("f(x, n=0)", True),
        ("f(y, n=0, *, out=None)", True),
        ("f(x, n=False, *, out=None)", True),
        ("f(x, *, n=0, out=None)", True),
        ("f(x, new=1, n=0, *, out=None)", True),
        ("f(x, n=0, *, new, out=None)", True),
    ],
)
def test_what_breaks_a_signature(today, breaks):
    assert bool(broken_names(["f(x, n=0, *, out=None)"], [today])) == breaks


@pytest.mark.parametrize(
    ("today", "breaks"),
    [
        (
            ["run --a: default=1 choice=1 choice=2", "run --b: default=0", "new --c: required"],
            False,
        ),
        (["run --b: default=1 choice=1"], True),
        (["run --a: default=2 choice=1"], True),
        (["run --a: default=1 choice=2"], True),
        (["run --a: default=1 choice=1", "run --b: required"], True),
    ],
)
def test_what_breaks_a_command(today, breaks):
    assert bool(broken_facts(["run --a: default=1 choice=1"], today)) == breaks
