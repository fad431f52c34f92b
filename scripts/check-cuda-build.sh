#!/bin/sh
# Compiles the real CUDA kernels and links their tests, where there is nvcc. It needs no GPU.
# A register spill, any other use of local memory, or a warning fails it.
#
# Usage: scripts/check-cuda-build.sh [CMake options]
set -eu
cd "$(dirname "$0")/.."

if ! command -v "${CUDACXX:-nvcc}" >/dev/null; then
  echo "There is no nvcc on PATH, so the CUDA kernels were not compiled."
  exit 0
fi

cmake -S . -B build/cuda -G Ninja --log-level=WARNING \
  -DPOOLKIT_CUDA=ON -DPOOLKIT_WERROR=ON -DPOOLKIT_ACL=OFF -DPOOLKIT_SIMD_TARGETS= "$@"
cmake --build build/cuda --target cuda_device_test cuda_no_gpu_test
ctest --test-dir build/cuda --output-on-failure --no-tests=error --tests-regex '^cuda_no_gpu$'
