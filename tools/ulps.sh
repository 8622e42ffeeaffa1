#!/usr/bin/env bash
# Builds tools/ulps.cpp for this processor, and runs it with these arguments.
set -euo pipefail

root=$(cd -- "$(dirname -- "${BASH_SOURCE[0]}")/.." >/dev/null && pwd)
cmake -S "$root" --preset examples >&2
cmake --build "$root/build/examples" --target ulps >&2
exec "$root/build/examples/tools/ulps" "$@"
