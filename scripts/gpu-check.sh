#!/usr/bin/env bash
# Builds, then tests, sanitizes and times the CUDA back end on a GPU, and prints the results.
# It needs node_modules and a Python with PyTorch, but no network. Every step has a time limit, and
# the limits add up to under 8 minutes. Logs and pictures go to $OUT (default build/gpu-check).
#
#   scripts/gpu-check.sh DATA PEERS [PYTHON]
#
# REHEARSE=1 runs the same steps without a GPU, in the host runtime, on tiny inputs.
set -uo pipefail
[ $# -ge 2 ] || { sed -n '2,8s/^# \?//p' "$0" >&2; exit 2; }
data=$(realpath "$1") peers=$(realpath "$2") python=${3:-python3}
cd "$(dirname "$0")/.." || exit 1
out=${OUT:-build/gpu-check}
mkdir -p "$out"
rows=() failed=0

suite=(test/{backend,models,recognition}/*.test.js test/images/kernels/filter-bank.test.js)

step() {
  local name=$1 limit=$2 start=$SECONDS result=passed
  shift 2
  echo "== $name" >&2
  timeout -k 1 "$limit" "$@" >"$out/$name.log" 2>&1 </dev/null || {
    result="FAILED with status $?; see $out/$name.log"
    failed=1
    tail -n 30 "$out/$name.log" >&2
  }
  rows+=("| $name | $((SECONDS - start)) s | $result |")
}

cli=(node dist/cli/main.js)
if [ -n "${REHEARSE:-}" ]; then
  pace=5 bench=(--only rehearsal --peer-device cpu) size=(--size 24x24 --wavelets 6)
  on_gpu=(env SPARSE_FRAME_ADDON=build/Release/sparse_frame_host.node)
else
  pace=1 bench=(--only targets) size=()
  on_gpu=(env SPARSE_FRAME_TEST_GPU=1)
fi

step build $((pace * 80)) node scripts/setup.js --tests
step doctor $((pace * 15)) "${on_gpu[@]}" "${cli[@]}" doctor --backend cuda
if [ -n "${REHEARSE:-}" ]; then
  step tests $((pace * 80)) node_modules/.bin/ava "${suite[@]}"
else
  step tests 80 "${on_gpu[@]}" node_modules/.bin/ava "${suite[@]}"
fi
step learn $((pace * 15)) "${on_gpu[@]}" "${cli[@]}" learn "$data/images/aligned-faces/cat" "${size[@]}" --backend cuda -o "$out/cat.npz"
step sample $((pace * 10)) "${on_gpu[@]}" "${cli[@]}" sample "$out/cat.npz" -n 16 --backend cuda -o "$out/cats.png"

sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer)
for tool in memcheck racecheck; do
  if [ -z "$sanitizer" ] || [ -n "${REHEARSE:-}" ]; then
    rows+=("| $tool | | not run: it needs compute-sanitizer and a GPU |")
    continue
  fi
  # Between them these tests launch every kernel, and none of them is long.
  step "$tool" 60 "${on_gpu[@]}" "$sanitizer" --tool "$tool" --target-processes all --error-exitcode 1 \
    --require-cuda-init no node_modules/.bin/ava test/images/kernels/{convolve,dense,features,pursuit,sampler}.test.js \
    --match '*cuda*' --match '!*closed*' --match '!*quadrature*' --match '!*HMC on pixels*' --match '!*every width*'
  # The sanitizer exits with 0 even when it could not start the tests.
  grep -q 'tests passed' "$out/$tool.log" || { rows[-1]="| $tool | | FAILED: the tests did not pass; see $out/$tool.log |"; failed=1; }
done

step timing $((pace * 140)) "${on_gpu[@]}" node scripts/bench/main.js --data "$data" --peers "$peers" --python "$python" \
  --backend cuda "${bench[@]}"

[ -z "${REHEARSE:-}" ] || echo 'A rehearsal: these times say nothing about a GPU.'
cat "$out/doctor.log"
printf '\n| Step | Time | Result |\n| --- | --- | --- |\n'
printf '%s\n' "${rows[@]}"
echo
grep '^|' "$out/timing.log"
exit "$failed"
