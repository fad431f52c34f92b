#!/bin/sh
# test-wheel.sh CACHE PYTHON_VERSION WHEEL installs the wheel into a new environment, with no
# compiler on the path, and runs the Python tests there.
set -eu
cd "$(dirname "$0")/.."
unset PYTHONPATH
environment=$PWD/build/wheel-test/environment-$2

scripts/conda-package.sh "$1/python-$2" "python=$2" pip
"$1/python-$2/bin/python" -m venv --clear "$environment"
PATH=$environment/bin "$environment/bin/pip" install --quiet --only-binary=:all: "${3}[test]"
"$environment/bin/poolkit" info
"$environment/bin/pytest" -q tests/python tests/cli tests/release/test_released_python.py
