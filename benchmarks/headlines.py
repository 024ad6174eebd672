"""Write the README's table of figures from the other benchmarks' records: python benchmarks/headlines.py"""

from pages import ROOT, rewrite, table

from ferjax.files import read_json


def span(values: list[float], style: str) -> str:
    return f"{min(values):{style}} to {max(values):{style}}"


def headlines() -> str:
    scores = read_json(ROOT / "docs/shipped_scores.json")
    videos = read_json(ROOT / "docs/speed/prediction.json")["videos"].values()
    training = read_json(ROOT / "docs/speed/training.json").values()
    leads = [each["ferjax"]["train"] / max(each[p]["train"] for p in each if p != "ferjax") for each in training]

    def beside_fer(measure: str) -> list[str]:
        return [f"{scores[measure]['compact']:.1%}", f"{scores[measure]['fer']:.1%} for `fer`"]

    rows = {
        "The shipped `compact` on FER+'s test split": beside_fer("FER+, accuracy"),
        "On CK+, which it never learnt from": beside_fer("CK+, accuracy"),
        "Video on two cores, frames a second": [
            span([rates["ferjax"] for rates in videos], ".0f"),
            span([rates["fer"] for rates in videos], ".0f") + " for `fer`",
        ],
        "Training speed on two cores, by network": [span(leads, ".1f"), "1 for the fastest peer"],
    }
    return table("", ["ferjax", "Beside it"], rows)


if __name__ == "__main__":
    rewrite("README.md", "figures", headlines())
