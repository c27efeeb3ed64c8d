#!/usr/bin/env bash
# How often diagnose is right on simulated runs. Run by scripts/bench.
exec /usr/bin/python3 "$(dirname "$0")/diagnosis.py" "$@"
