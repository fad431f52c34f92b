#!/bin/sh
# build-wheel.sh CACHE PYTHON_VERSION FOLDER [OPTION...] builds a manylinux_2_28 wheel into FOLDER.
# Every tool comes from conda-forge, so nothing of this system gets in. Options go to `build`.
set -eu
cd "$(dirname "$0")/.."
tools=$1/wheel-tools
python=$1/python-$2
version=$2
folder=$3
shift 3

machine=$(uname -m)
platform=linux-${machine#x86_}
scripts/conda-package.sh "$tools" "gxx_impl_$platform=12" "sysroot_$platform=2.28" libhwy=1.4 \
  ccache cmake ninja patchelf
scripts/conda-package.sh "$python" "python=$version" pip
"$python/bin/python" -m pip install --quiet --root-user-action=ignore auditwheel build

export PATH="$tools/bin:$PATH"
export CXX="$tools/bin/$machine-conda-linux-gnu-g++"
export CUDAHOSTCXX="$CXX"
export CMAKE_CXX_COMPILER_LAUNCHER="$PWD/scripts/cached-compile.sh"
# The oldest systems of manylinux_2_28 lack parts of this compiler's library. Its symbols are
# hidden, or they would mix with those of the system's.
export LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL -Wl,--gc-sections"

rm -rf build/wheel
mkdir -p build/wheel
"$CXX" -dumpspecs >build/wheel/specs # conda's own would write its folder into the wheel.
LDFLAGS="$LDFLAGS -specs=$PWD/build/wheel/specs"

"$python/bin/python" -m build --wheel --outdir build/wheel/unrepaired -Cbuild-dir=build/wheel \
  -Ccmake.define.HIGHWAY_INCLUDE_DIR="$tools/include" -Ccmake.define.POOLKIT_BUNDLE_OPENMP=ON "$@"
"$python/bin/python" -m auditwheel repair --plat "manylinux_2_28_$machine" --only-plat \
  --wheel-dir "$folder" build/wheel/unrepaired/*.whl
