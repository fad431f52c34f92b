#!/bin/bash
# Builds poolkit with CUDA, tests it on this machine's GPU, and benchmarks it beside PyTorch and
# torchvision. It installs nothing and uses no network. docs/cuda.md lists what it needs.
#
# Usage: scripts/test-on-gpu.sh [--highway SOURCE_FOLDER] [--googletest SOURCE_FOLDER]
# PYTHON names the interpreter. The logs are left in build/gpu/logs.
set -euo pipefail

die() {
  echo "$0: $*" >&2
  exit 2
}

options=()
while (($# > 0)); do
  case $1 in
    --highway) name=HIGHWAY ;;
    --googletest) name=GOOGLETEST ;;
    *) die "unknown argument $1; expected --highway FOLDER or --googletest FOLDER" ;;
  esac
  [[ -d ${2:-} ]] || die "$1 must be followed by a source folder"
  options+=("-DFETCHCONTENT_SOURCE_DIR_$name=$(realpath "$2")")
  shift 2
done

python=$(command -v "${PYTHON:-python3}") || die "${PYTHON:-python3} is not on PATH"
python=$(realpath --no-symlinks "$python")
for tool in cmake nvcc compute-sanitizer; do
  command -v "$tool" >/dev/null || die "$tool is not on PATH"
done
"$python" -c 'import ml_dtypes, nanobind, numpy, pytest, torch, torchvision' ||
  die "$python needs ml_dtypes, nanobind, numpy, pytest, torch and torchvision"
"$python" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' ||
  die "PyTorch sees no GPU"

cd "$(dirname "$0")/.."
build=build/gpu
mkdir -p $build/logs
export PYTHONPATH=$PWD/$build/python
failed=()

# step NAME SECONDS COMMAND...: a failure does not stop the later steps, since time on a GPU is
# often short and each finding is worth having.
step() {
  local name=$1 seconds=$2 start=$SECONDS
  shift 2
  echo "== $name"
  timeout "$seconds" "$@" 2>&1 | tee "$build/logs/$name.txt" || failed+=("$name")
  echo "== $name took $((SECONDS - start)) s"
}

cmake -S . -B $build -DPOOLKIT_CUDA=ON -DPOOLKIT_PYTHON=ON -DPOOLKIT_ACL=OFF \
  -DCMAKE_CUDA_FLAGS=-lineinfo -DPython_EXECUTABLE="$python" "${options[@]}"
cmake --build $build --parallel "$(nproc)" --target poolkit_python cuda_device_test

device_tests=("$build/tests/cuda/cuda_device_test" --gtest_brief=1)
step device-tests 60 "${device_tests[@]}"
# The tests of 64-bit offsets allocate gigabytes, for which these tools would keep as much again.
for tool in memcheck racecheck initcheck synccheck; do
  step "$tool" 60 compute-sanitizer --tool "$tool" --error-exitcode 1 \
    "${device_tests[@]}" --gtest_filter='-*.OffsetsAre32Bit*'
done
step pytorch-tests 60 "$python" -m pytest -q tests/cuda
step benchmark 240 "$python" -m bench cuda --out $build/logs

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
echo "All steps passed in $SECONDS s."
