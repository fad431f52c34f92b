#!/bin/sh
# cached-compile.sh COMPILER ARGUMENT... is ccache, set up for precompiled headers.
set -eu

# With relative paths, the builds in build/ and the copies that tests/install makes share objects.
export CCACHE_BASEDIR="${CCACHE_BASEDIR:-${0%/scripts/*}}"
export CCACHE_SLOPPINESS=pch_defines,time_macros
export CCACHE_PCH_EXTSUM=1  # Or every compilation would hash the header's 100 MB.

for argument; do
  case $argument in *.gch) header=$argument ;; esac
done
[ -n "${header:-}" ] || exec ccache "$@"

rm -f "$header"  # ccache would take the old one for an input, and never find the new one.
ccache "$@"
b2sum <"$header" >"$header.sum"
