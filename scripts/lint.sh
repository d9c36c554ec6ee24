#!/usr/bin/env bash
# Lints all code, and type-checks the source.
set -euo pipefail
cd "$(dirname "$0")/.."
npx prettier --check --log-level warn lib test scripts ./*.js
npx eslint .
npx tsc --noEmit
npx tsc -p scripts
find native test scripts -regex '.*\.\(h\|cc\|cu\|cuh\)' -print0 | xargs -0 "${CLANG_FORMAT:-clang-format-19}" --dry-run --Werror

# clang-tidy reads the SIMD sources as their AVX2 build, and the CUDA ones through the host runtime.
includes=(-Inative -Itest/runtime -isystem node_modules/node-addon-api -isystem node_modules/node-api-headers/include)
defines=(-DSF_ISA=avx2 -DNAPI_VERSION=8 -DNAPI_CPP_EXCEPTIONS)
if [ "$(uname -m)" = x86_64 ]; then defines+=(-DSF_X86_BUILDS -mavx2 -mfma); fi
find native test scripts -regex '.*\.\(cc\|cu\)' -print0 |
  xargs -0 -P "$(nproc)" -I{} "${CLANG_TIDY:-clang-tidy-19}" --quiet {} -- -xc++ -std=c++20 "${includes[@]}" "${defines[@]}" \
    2> >(grep -v 'warnings generated' >&2)
