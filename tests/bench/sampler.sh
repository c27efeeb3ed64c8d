#!/usr/bin/env bash
# What `ncclana record` costs, on this machine and on a made-up large node. Run by scripts/bench.
exec /usr/bin/python3 "$(dirname "$0")/sampler.py"
