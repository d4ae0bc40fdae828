#!/bin/sh
# Builds fuzz/core.cpp with ASan and UBSan, and runs it. It needs clang with libFuzzer.
# Arguments go to libFuzzer: fuzz/core.sh -max_total_time=600
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
core=$root/structgen/matching/core
build=$root/build/fuzz
mkdir -p "$build/corpus"
# One translation unit compiles several times faster than one for each file.
for source in "$core"/*.cpp "$core"/tokens/*.cpp "$root/fuzz/core.cpp"; do echo "#include \"$source\""; done >"$build/all.cpp"
"${CXX:-clang++}" -std=c++20 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
    -D_GLIBCXX_ASSERTIONS -I "$core" "$build/all.cpp" -o "$build/core"
exec "$build/core" -max_len=256 -len_control=0 -timeout=20 -artifact_prefix="$build/" "$@" "$build/corpus"
