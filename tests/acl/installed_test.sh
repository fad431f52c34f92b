#!/usr/bin/env bash
# Installs a build tree and uses it as an aclnn program's own makefile would.
# Usage: installed_test.sh BUILD_FOLDER, with the variables that CMakeLists.txt sets.
set -euo pipefail

tests=$(cd "$(dirname "$0")" && pwd)
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
"$CMAKE" --install "$1" --prefix "$prefix" ${COMPONENT:+--component "$COMPONENT"} >/dev/null
root=$prefix/poolkit-acl
strict=(-Wall -Wextra -Wpedantic -Werror -I"$root/include")
read -ra flags <<<"$FLAGS"

echo "Nothing can shadow a real toolkit"
diff /dev/null <(find "$prefix" -path "$root" -prune -o \
  \( -name 'acl*' -o -name 'libascendcl*' -o -name 'libnnopbase*' -o -name 'libopapi*' \) -print)

echo "Each header stands alone, in C11 and in C++"
mapfile -t headers < <(find "$root/include" -name '*.h')
for index in "${!headers[@]}"; do
  printf '#include "%s"\nint not_empty;\n' "${headers[index]#"$root/include/"}" \
    >"$prefix/header_$index.c"
done
"$CC" -std=c11 "${strict[@]}" -Wstrict-prototypes -fsyntax-only "$prefix"/header_*.c
"$CXX" -std=c++11 "${strict[@]}" -fsyntax-only -x c++ "$prefix"/header_*.c

echo "The exports are exactly the declared functions"
diff <(grep -hv '^ *//' "${headers[@]}" | grep -oP '\bacl\w+(?=\()' | sort) \
  <("$NM" -D --defined-only --format=posix "$root/lib64/libopapi.so" | cut -d' ' -f1 | sort)

stock_flags=(-L"$root/lib64" -lascendcl -lnnopbase -lopapi)
export LD_LIBRARY_PATH=$root/lib64

echo "The tests pass, as C11 and C++11"
(cd "$prefix" && "$CC" -std=c11 "${strict[@]}" "${flags[@]}" -pthread -c "$tests"/*.c)
"$CXX" -std=c++11 "${strict[@]}" "${flags[@]}" -pthread "$tests"/*.cc "$prefix"/*.o \
  "${stock_flags[@]}" -o "$prefix/tests"
"$prefix/tests"

echo "The example links as C++ too"
"$CXX" "${strict[@]}" "${flags[@]}" -x c++ "$tests/../../examples/aclnn_max_pool.c" \
  "${stock_flags[@]}" -o "$prefix/example"
diff <("$prefix/example") <(echo "pooled: [[9, 6], [7, 8]]")
