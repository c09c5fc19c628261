#!/bin/sh
# `imread-benchmark gcp launch`, with this clone as the source. docs/remote.md has the flags.
set -eu
project=$(CDPATH='' cd -- "$(dirname -- "$0")/.." && pwd)
set -- imread-benchmark gcp launch --project-root "$project" "$@"
command -v imread-benchmark >/dev/null 2>&1 || set -- "$project/dev" "$@"
exec "$@"
