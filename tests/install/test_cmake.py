"""Another CMake project can use poolkit, installed or embedded."""

import json
import re
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
EXAMPLES = TESTS.parent / "examples"


def expected_from(example):
    return (TESTS / f"docs/{example}.txt").read_text()


def output_of(run, project, *options):
    """Builds and runs one of the projects beside this file."""
    run("cmake", "-S", TESTS / "install" / project, "-B", project, *options)
    run("cmake", "--build", project)
    return run(f"{project}/program")


def output_with_pkg_config(run, prefix):
    (file,) = prefix.glob("lib*/**/poolkit.pc")
    run("pkg-config", "--atleast-version=0.2", file)
    flags = run("pkg-config", "--cflags", "--libs", file).split()
    run("c++", "-std=c++20", "-Wall", "-Wextra", "-Werror", EXAMPLES / "pooling.cc", *flags)
    return run("env", f"LD_LIBRARY_PATH={file.parents[1]}", "./a.out")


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


def install_and_use(run, build, tmp_path):
    """The consumers ask for the first release. What they find must stand alone, wherever it is."""
    run("cmake", "--install", build, "--prefix", "installed")
    prefix = (tmp_path / "installed").rename(tmp_path / "moved")
    for file in [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]:
        assert str(build.parents[1]) not in file.read_text()

    search = f"-DCMAKE_PREFIX_PATH={prefix}"
    assert output_of(run, "cpp_consumer", search) == expected_from("pooling")
    assert output_with_pkg_config(run, prefix) == expected_from("pooling")
    assert output_of(run, "c_consumer", search).startswith("pooled: ")
    assert "libpoolkit_acl.so.0 => " in run("ldd", "c_consumer/program")
    return prefix


def test_the_static_library(run, tmp_path):
    install_and_use(run, TESTS.parent / "build/release", tmp_path)
    assert "libpoolkit" not in run("ldd", "cpp_consumer/program")


def test_the_shared_library(run, source, tmp_path):
    build = source / "build/release"
    options = ["-DBUILD_SHARED_LIBS=ON", "-DBUILD_TESTING=OFF", "-DPOOLKIT_SIMD_TARGETS=native"]
    run("cmake", "-S", source, "-B", build, "-DPOOLKIT_WERROR=ON", *options)
    assert "GTest" not in (build / "CMakeCache.txt").read_text()
    run("cmake", "--build", build)
    prefix = install_and_use(run, build, tmp_path)
    for program in ("cpp_consumer/program", "c_consumer/program"):
        assert f"libpoolkit.so.0.1 => {prefix}" in run("ldd", program)
    assert lost_exports(run, prefix) == set()
    assert private_exports(run, prefix) == []


def test_add_subdirectory_asks_nothing_of_its_parent(run, tmp_path):
    options = ["-DPOOLKIT_SIMD_TARGETS=", "-DCMAKE_CXX_FLAGS=-O0"]  # Only to save time.
    assert output_of(run, "engine", *options) == expected_from("engine")
    cache = (tmp_path / "engine/CMakeCache.txt").read_text()
    assert re.findall("GTest|OpenMP_|BUILD_SHARED_LIBS", cache) == []
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    run("cmake", "--install", "engine", "--prefix", "installed")
    assert [path.name for path in (tmp_path / "installed").rglob("*")] == ["bin", "program"]


def test_add_subdirectory_optimises_poolkit_alone(run, tmp_path):
    run("cmake", "-S", TESTS / "install/engine", "-B", ".", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    entries = json.loads((tmp_path / "compile_commands.json").read_text())
    plain = [Path(entry["file"]).name for entry in entries if " -O3 " not in entry["command"]]
    assert plain == ["engine.cc"]
    assert len(entries) > 1
