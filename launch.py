"""Train a model: python launch.py --config configs/dual_channel.py[:VARIANT] [--config.FIELD=VALUE ...]."""

import sys

from ferjax.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
