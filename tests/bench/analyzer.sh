#!/usr/bin/env bash
# The analyzer's speed and memory on simulated runs. Run by scripts/bench.
exec /usr/bin/python3 "$(dirname "$0")/analyzer.py" "$@"
