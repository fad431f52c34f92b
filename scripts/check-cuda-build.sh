#!/bin/sh
# Compiles the real CUDA kernels and links their tests, where there is nvcc. It needs no GPU.
#
# Usage: scripts/check-cuda-build.sh BUILD_FOLDER [CMake options]
# With -DPOOLKIT_WERROR=ON, a register spill or any other use of local memory fails it.
set -eu
cd "$(dirname "$0")/.."
build=$1
shift

if ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
  echo "There is no nvcc on PATH, so the CUDA kernels were not compiled."
  exit 0
fi

cmake -S . -B "$build" -G Ninja --log-level=WARNING \
  -DPOOLKIT_CUDA=ON -DPOOLKIT_ACL=OFF -DPOOLKIT_SIMD_TARGETS= "$@"
cmake --build "$build" --target cuda_device_test cuda_no_gpu_test
ctest --test-dir "$build" --output-on-failure --no-tests=error --tests-regex '^cuda_no_gpu$'
