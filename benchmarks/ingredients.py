"""What each part of the recipe is worth on FER+'s validation images: python benchmarks/ingredients.py.

Each row is a short run of `compact:nano` with one change. They are kept under runs/, and continue if stopped.
"""

from pathlib import Path

from ferjax.config_files import load_config
from ferjax.experiments import run_experiment

EPOCHS = 8
GEOMETRY = ("rotation", "zoom", "shift")
CHANGES = {
    "The recipe": [],
    "The recipe, with another seed": ["seed=1"],
    "Adam at 0.005 in place of Muon": ["optimizer.name=adam", "optimizer.learning_rate=0.005"],
    "The top vote in place of all votes": ["loss.votes=false"],
    "No rotation, zoom or shift": [f"augment.{name}=0" for name in GEOMETRY],
    "With mixup on a quarter of the images": ["augment.mixup=0.25"],
    "With a moving average of the weights": ["optimizer.average=0.99"],
}

if __name__ == "__main__":
    print("| | Accuracy | Balanced |\n|---|--:|--:|")
    for number, (name, overrides) in enumerate(CHANGES.items()):
        config = load_config("compact:nano", [f"epochs={EPOCHS}", *overrides])
        scores = run_experiment(config, workdir=Path("runs", f"ingredients-{number}"))["validation"]
        print(f"| {name} | {scores['accuracy']:.1%} | {scores['balanced_accuracy']:.1%} |", flush=True)
