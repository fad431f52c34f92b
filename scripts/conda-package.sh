#!/bin/sh
# conda-package.sh FOLDER PACKAGE... installs conda-forge's packages there, unless it has before.
set -eu
folder=$1
shift

[ ! -e "$folder/complete" ] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "This step needs $* from conda-forge, and micromamba is not on PATH." >&2
  echo "To get it, see https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html" >&2
  exit 1
fi
echo "Installing $* from conda-forge into $folder"
rm -rf "$folder"
micromamba create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@"
touch "$folder/complete"
