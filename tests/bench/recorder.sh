#!/usr/bin/env bash
# What the plugin costs. Run by scripts/bench; see --help.
exec /usr/bin/python3 "$(dirname "$0")/recorder.py" "$@"
