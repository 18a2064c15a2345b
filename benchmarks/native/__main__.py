"""Trains a miniature Wan, or scores Steer Video Model on one."""

import argparse
import json
from pathlib import Path

from .score import score
from .score_shots import score_shots
from .score_walkers import score_walkers
from .train import RECIPES, train

FIXTURES = Path(__file__).parents[2] / "tests/miniature"
WORLDS = {"discs": ("wan.safetensors", score), "walkers": ("walkers.safetensors", score_walkers)}

parser = argparse.ArgumentParser(prog="python -m benchmarks.native", description=__doc__)
parser.add_argument("command", choices=("train", "score", "shots"))
parser.add_argument("world", choices=WORLDS, nargs="?", default="discs")
parser.add_argument("--model", type=Path, help="default: the test fixture")
parser.add_argument("--scenes", type=int, default=60, help="how many unseen scenes to score")
parser.add_argument("--pictures", type=Path, help="a folder for sheets of the scored videos")
options = parser.parse_args()
fixture, scorer = WORLDS[options.world]
file = options.model or FIXTURES / fixture
if options.command == "train":
    train(RECIPES[options.world], file)
elif options.command == "shots":
    file = options.model or FIXTURES / WORLDS["walkers"][0]
    print(json.dumps(score_shots(file, options.scenes, options.pictures), indent=2))
else:
    print(json.dumps(scorer(file, options.scenes, options.pictures), indent=2))
