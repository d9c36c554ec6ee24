#!/usr/bin/env bash
# Packs all that scripts/gpu-check.sh needs, Node included, for a GPU machine that has no Node, compiler or network.
#
#   scripts/gpu-pack.sh [FILE.tar.xz]      # default build/gpu-check.tar.xz
#
# There: tar xf FILE.tar.xz && sparse-frame/scripts/gpu-check.sh
set -euo pipefail
pack=$(realpath -m "${1:-$(dirname "$0")/../build/gpu-check.tar.xz}")
cd "$(dirname "$0")/.."
# A rehearsal has no need of nvcc.
[ -n "${REHEARSE:-}" ] || export SPARSE_FRAME_CUDA=1
node scripts/setup.js --tests

mkdir -p build/node
cp "$(node -p process.execPath)" build/node/node
trap 'rm -r build/node' EXIT
modules=$(npm query '.prod:not(:root), #ava, #ava *, #fast-check, #fast-check *' |
  node -p 'JSON.parse(fs.readFileSync(0)).map(({ location }) => location).join("\n")')
# shellcheck disable=SC2086 # the modules' paths hold no spaces
XZ_OPT='-2 -T0' tar --create --xz --file "$pack" --transform 's,^,sparse-frame/,S' \
  --exclude '*.map' --exclude '*.d.ts' --exclude '*.d.[cm]ts' --exclude '*.md' \
  package.json assets dist scripts test build/node build/Release node_modules/.bin/ava $modules
du -h "$pack"
