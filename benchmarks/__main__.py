"""Runs the benchmarks named on the command line, or all of them."""

import argparse
from importlib import import_module

NAMES = (
    "preview",
    "loop",
    "strokes",
    "noise",
    "footage",
    "live",
    "nodes",
    "scale",
    "shots",
    "sampler",
)

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="|".join(NAMES))
names = parser.parse_args().names or NAMES
if unknown := set(names) - set(NAMES):
    parser.error(f"there is no benchmark {unknown.pop()}")
for name in names:
    for row in import_module(f"{__package__}.{name}").run():
        print(row, flush=True)
