#!/bin/bash
# Builds poolkit for this machine's GPU, tests it there, and times it beside PyTorch and torchvision.
# It installs nothing and uses no network. docs/cuda.md lists the steps and what they need.
#
# Usage: scripts/test-on-gpu.sh [--logs FOLDER] [STEP...]
# A step may be a pattern, such as 'bench-*'. Without any, all but cpu-threads run.
# PYTHON names the interpreter, and CUDAARCHS an architecture other than the GPU's own.
set -uo pipefail

usual=(device-tests pytorch-tests {mem,race,init,sync}check
  bench-float{32,16}-{planar,channels_last})
# Together under ten minutes, so that one step is one short command even on a bare machine.
build_seconds=270
step_seconds=300

die() {
  echo "$0: $*" >&2
  exit 2
}

logs=
if [[ ${1:-} == --logs ]]; then
  [[ -n ${2:-} ]] || die "--logs must be followed by a folder"
  logs=$(realpath --canonicalize-missing "$2")
  shift 2
fi
steps=()
for pattern in "$@"; do
  before=${#steps[@]}
  for name in build "${usual[@]}" cpu-threads; do
    # shellcheck disable=SC2053  # It is a pattern.
    [[ $name == $pattern ]] && steps+=("$name")
  done
  ((${#steps[@]} > before)) || die "there is no step $pattern, only build ${usual[*]} cpu-threads"
done
(($# > 0)) || steps=("${usual[@]}")
python=$(command -v "${PYTHON:-python3}") || die "${PYTHON:-python3} is not on PATH"
python=$(realpath --no-symlinks "$python")

cd "$(dirname "$0")/.." || exit
kit=$PWD/build/gpu-kit
logs=${logs:-$PWD/build/gpu/logs}
[[ -d $kit ]] || die "$kit is missing; run make gpu-kit where there is a network, and bring it"
mkdir -p "$logs" || exit
export PYTHONUNBUFFERED=1

# build FOLDER TARGETS CMAKE_OPTION...
build() {
  local folder=$1 targets
  read -ra targets <<<"$2"
  shift 2
  timeout 60 cmake -S . -B "$folder" -G Ninja -DPOOLKIT_ACL=OFF -DPOOLKIT_ONNXRUNTIME=OFF \
    -DPOOLKIT_PYTHON=ON -DPython_EXECUTABLE="$python" "$@" &&
    timeout $((build_seconds - 60)) cmake --build "$folder" --target "${targets[@]}"
}

# The CPU's results, which the GPU's are held against, come from the reference.
build_for_gpu() {
  build build/gpu "$1" -DPOOLKIT_CUDA=ON -DPOOLKIT_SIMD_TARGETS= -DCMAKE_CUDA_FLAGS=-lineinfo \
    -DCMAKE_CUDA_ARCHITECTURES="${CUDAARCHS:-native}" \
    -DFETCHCONTENT_SOURCE_DIR_GOOGLETEST="$kit/googletest"
}

limited() { timeout $step_seconds stdbuf -oL "$@"; }

# Each step builds what it needs, so that it can run alone.
run() {
  export PYTHONPATH=$PWD/build/gpu/python:$kit/python
  local device_tests=build/gpu/tests/cuda/cuda_device_test type layout
  case $1 in
    build) build_for_gpu "cuda_device_test poolkit_python" ;;
    device-tests) build_for_gpu cuda_device_test && limited $device_tests ;;
    # The tests of 64-bit offsets allocate gigabytes, for which these tools would keep as much again.
    *check)
      build_for_gpu cuda_device_test && limited compute-sanitizer --tool "$1" --error-exitcode 1 \
        $device_tests --gtest_filter='-*.OffsetsAre32Bit*'
      ;;
    pytorch-tests) build_for_gpu poolkit_python && limited "$python" -m pytest -q tests/cuda ;;
    bench-*)
      IFS=- read -r _ type layout <<<"$1"
      build_for_gpu poolkit_python &&
        limited "$python" -m bench cuda --types "$type" --layouts "$layout" --out "$logs/$1"
      ;;
    cpu-threads)
      PYTHONPATH=$PWD/build/cpu/python:$kit/python
      build build/cpu poolkit_python -DPOOLKIT_SIMD_TARGETS=native -DBUILD_TESTING=OFF \
        -DHIGHWAY_INCLUDE_DIR="$kit/highway" &&
        OMP_PROC_BIND=true limited "$python" -m bench operators --threads 1 2 4 8 16 --peers \
          --types float32 --budget 0.05 --no-floor --no-scaling --out "$logs/$1"
      ;;
  esac
}

# Time on a GPU is often short and each finding is worth having, so a failure stops nothing.
summary=()
status=0
for name in "${steps[@]}"; do
  echo "== $name"
  start=$SECONDS
  run "$name" 2>&1 | tee "$logs/$name.txt"
  case ${PIPESTATUS[0]} in
    0) result=passed ;;
    124) result="OUT OF TIME" status=1 ;;
    *) result=FAILED status=1 ;;
  esac
  summary+=("$(printf '%-28s %-12s %4d s' "$name" "$result" $((SECONDS - start)))")
done
echo "== Summary; the logs are in $logs"
printf '%s\n' "${summary[@]}" | tee -a "$logs/summary.txt"
tar --create --gzip --file "$logs.tar.gz" --directory "$logs" .
exit $status
