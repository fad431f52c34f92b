"""Another CMake project can use poolkit, installed or embedded."""

import re
import shutil
from pathlib import Path

import pytest

TESTS = Path(__file__).resolve().parents[1]
EXPECTED = (TESTS / "docs/pooling.txt").read_text()


def consumer_output(run, *options):
    run("cmake", "-S", TESTS / "install/consumer", "-B", "consumer", *options)
    run("cmake", "--build", "consumer")
    return run("consumer/consumer")


def private_exports(run, prefix):
    """The library's symbols whose name is not declared in an installed header."""
    headers = "".join(path.read_text() for path in (prefix / "include/poolkit").iterdir())
    public = set(re.findall(r"\w+", re.sub(r"//.*|class Impl;", "", headers))) - {"Impl", "std"}
    (library,) = prefix.glob("lib*/**/libpoolkit.so")
    symbols = run("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library)
    assert "poolkit::roi_align(" in symbols
    names = re.findall(r"^(?:[a-z ]+ for )?([\w:~]*).*$", symbols.strip(), re.M)
    return [
        name
        for name in names
        if not name.startswith("poolkit::") or not set(re.findall(r"\w+", name)) <= public
    ]


def lost_exports(run, prefix):
    (library,) = prefix.glob("lib*/**/libpoolkit.so.0.1")
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", library)
    return set((TESTS / "release/symbols.txt").read_text().split()) - set(symbols.split())


def raise_version(source):
    lists = source / "CMakeLists.txt"
    text, count = re.subn(r"(project\(poolkit VERSION) \S+", r"\1 9.8.7", lists.read_text())
    assert count == 1
    lists.write_text(text)


@pytest.mark.parametrize("shared", [False, True], ids=["static", "shared"])
def test_find_package_for_the_first_release_takes_a_later_one(run, source, tmp_path, shared):
    raise_version(source)
    build = source / "build/release"
    options = [f"-DBUILD_SHARED_LIBS={shared}", "-DBUILD_TESTING=OFF", "-DPOOLKIT_WERROR=ON"]
    run("cmake", "-S", source, "-B", build, *options)
    assert "GTest" not in (build / "CMakeCache.txt").read_text()
    run("cmake", "--build", build)
    run("cmake", "--install", build, "--prefix", "installed")

    # What is installed must stand alone, wherever it is moved.
    shutil.rmtree(source)
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    assert consumer_output(run, f"-DCMAKE_PREFIX_PATH={prefix}") == EXPECTED
    assert run("consumer/acl_consumer").startswith("pooled: ")
    assert "libpoolkit_acl.so.0 => " in run("ldd", "consumer/acl_consumer")
    assert ("libpoolkit.so.0.1 => " in run("ldd", "consumer/consumer")) == shared
    if shared:
        assert lost_exports(run, prefix) == set()
        assert private_exports(run, prefix) == []


def test_add_subdirectory(run, source, tmp_path):
    options = [f"-DPOOLKIT_SOURCE={source}", "-DPOOLKIT_SIMD_TARGETS=", "-DBUILD_TESTING=ON"]
    assert consumer_output(run, *options) == EXPECTED
    cache = (tmp_path / "consumer/CMakeCache.txt").read_text()
    assert "GTest" not in cache
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
