#!/usr/bin/env bash
# The time, memory and size of each output, for a simulated run and one ten times as long.
exec /usr/bin/python3 "$(dirname "$0")/outputs.py" "$@"
