#!/usr/bin/env bash
# Builds, then tests, sanitizes and times the CUDA back end on a GPU, and prints the results.
# It needs no network, and from the archive of scripts/gpu-pack.sh, no Node or compiler either. Every step has a
# time limit. Logs and pictures go to $OUT (default build/gpu-check).
#
#   scripts/gpu-check.sh [DATA PEERS [PYTHON]]
#
# With those, and a Python that has PyTorch, it also times the kernels beside the baseline.
# REHEARSE=1 runs the same steps without a GPU, in the host runtime, on tiny inputs.
set -uo pipefail
[ $# -ne 1 ] || { sed -n '2,9s/^# \?//p' "$0" >&2; exit 2; }
data=${1:+$(realpath "$1")} peers=${2:+$(realpath "$2")} python=${3:-python3}
cd "$(dirname "$0")/.." || exit 1
out=${OUT:-build/gpu-check}
mkdir -p "$out"
rows=() failed=0

suite=(test/images/kernels/*.test.js test/images/models/learn.test.js test/batch/learn-many.test.js)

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
  pace=5 bench=(--only rehearsal --peer-device cpu) jobs=4 size=(--size 24x24 --wavelets 6)
  on_gpu=(env SPARSE_FRAME_ADDON=build/Release/sparse_frame_host.node)
else
  pace=1 bench=(--only targets) jobs=1000 size=(--size 100x100)
  on_gpu=(env SPARSE_FRAME_TEST_GPU=1)
fi

if [ -x build/node/node ]; then
  PATH=$PWD/build/node:$PATH
else
  step build $((pace * 240)) node scripts/setup.js --tests
fi
step doctor $((pace * 15)) "${on_gpu[@]}" "${cli[@]}" doctor --backend cuda
if [ -n "${REHEARSE:-}" ]; then
  step tests $((pace * 80)) node_modules/.bin/ava "${suite[@]}"
else
  step tests 80 "${on_gpu[@]}" node_modules/.bin/ava "${suite[@]}"
fi
step learn $((pace * 15)) "${on_gpu[@]}" "${cli[@]}" learn assets/demo.npy "${size[@]}" --backend cuda -o "$out/model.npz"
step sample $((pace * 10)) "${on_gpu[@]}" "${cli[@]}" sample "$out/model.npz" -n 16 --backend cuda -o "$out/samples.png"

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp assets/demo.npy "$work"
seq -f '{"name": "%g", "images": "demo.npy"}' "$jobs" >"$work/jobs.jsonl"
step batch $((pace * 60)) "${on_gpu[@]}" "${cli[@]}" batch "$work/jobs.jsonl" "${size[@]}" --backend cuda -o "$work/models"
step same-bytes 5 cmp "$out/model.npz" "$work/models/$jobs.npz"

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

if [ -n "$data" ]; then
  step timing $((pace * 140)) "${on_gpu[@]}" node scripts/bench/main.js --data "$data" --peers "$peers" --python "$python" \
    --backend cuda "${bench[@]}"
fi

[ -z "${REHEARSE:-}" ] || echo 'A rehearsal: these times say nothing about a GPU.'
cat "$out/doctor.log"
head -n 1 "$out/batch.log"
printf '\n| Step | Time | Result |\n| --- | --- | --- |\n'
printf '%s\n' "${rows[@]}"
echo
[ -z "$data" ] || grep '^|' "$out/timing.log"
exit "$failed"
