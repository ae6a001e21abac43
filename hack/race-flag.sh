#!/usr/bin/env bash
# Prints -race where the race detector can be built. On Linux that takes a C
# compiler, which CI must have and a developer may lack.
set -euo pipefail

if [ "$(go env GOOS)" = darwin ] || { [ "$(go env CGO_ENABLED)" = 1 ] && command -v "$(go env CC | cut -d' ' -f1)" >/dev/null; }; then
  echo -race
elif [ -n "${CI:-}" ]; then
  echo 'The race detector needs cgo and a C compiler, and CI does not test without it: install gcc.' >&2
  exit 1
else
  echo 'Testing WITHOUT the race detector, which needs cgo and a C compiler: install gcc to get it.' >&2
fi
