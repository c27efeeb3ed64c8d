#!/usr/bin/env bash
exec /usr/bin/python3 tests/bench/diagnosis.py "$@"
