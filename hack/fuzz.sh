#!/usr/bin/env bash
# Runs each fuzz target whose name matches $FUZZ for $FUZZTIME, one after another. Arguments go to `go test`.
set -euo pipefail
cd "$(dirname "$0")/.."

# Each line is file:func FuzzName. Listing them with `go test -list` would link every package's tests.
targets=$(git grep --untracked --only-matching --no-line-number --no-color -E '^func Fuzz[[:alnum:]_]*' -- '*_test.go')

ran=0 failed=()
while IFS=': ' read -r file _ name; do
  [[ $name =~ $FUZZ ]] || continue
  echo "== $name in $(dirname "$file")"
  ran=$((ran + 1))
  # By default, Go may spend a minute on shrinking each input that reaches new code.
  go test -C "$(dirname "$file")" -run '^$' -fuzz "^$name\$" -fuzztime "$FUZZTIME" -fuzzminimizetime 2s "$@" </dev/null || failed+=("$name")
done <<<"$targets"

if ((ran == 0)); then
  echo "No fuzz target matches FUZZ=$FUZZ." >&2
  exit 1
elif ((${#failed[@]} > 0)); then
  echo "Failed: ${failed[*]}" >&2
  exit 1
fi
