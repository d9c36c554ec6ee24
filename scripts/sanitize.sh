#!/usr/bin/env bash
# Runs the kernel tests, CUDA sources included, under AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "$0")/.."
compiler=${CXX:-c++}
# Node is not built with the sanitizer, so its library must be loaded first, and leaks are not ours.
LD_PRELOAD="$("$compiler" -print-file-name=libasan.so) $("$compiler" -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0 \
  SPARSE_FRAME_ADDON=build/sanitize/sparse_frame_host.node \
  node_modules/.bin/ava --timeout 20m "$@" 'test/images/kernels/*.test.js' test/fields/kernels.test.js
