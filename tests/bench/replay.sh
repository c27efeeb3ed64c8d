#!/usr/bin/env bash
# How fast replay sends, and whether its memory stays flat. Run by scripts/bench.
exec /usr/bin/python3 "$(dirname "$0")/replay.py"
