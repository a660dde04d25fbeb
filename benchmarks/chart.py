"""Draw the ratios in race.py's tables as a bar chart. It needs Matplotlib."""

from __future__ import annotations

import argparse
from pathlib import Path

import matplotlib.pyplot as plt


def read_ratios(table: Path) -> dict[str, float]:
    rows = [
        line.split("|")[1:-1] for line in table.read_text().splitlines() if line.startswith("|")
    ]
    return {row[1].strip(): float(row[-1]) for row in rows[2:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("forward", type=Path)
    parser.add_argument("train", type=Path)
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    plt.rcParams.update({"svg.fonttype": "none", "font.size": 8})
    figure, axes = plt.subplots(figsize=(9, 3.4), layout="constrained")
    for shift, label, table in [
        (-0.2, "forward", args.forward),
        (0.2, "training step", args.train),
    ]:
        ratios = read_ratios(table)
        places = [index + shift for index in range(len(ratios))]
        axes.bar(places, [ratio - 1 for ratio in ratios.values()], 0.4, bottom=1, label=label)
    axes.set_xticks(
        range(len(ratios)), list(ratios), rotation=55, ha="right", rotation_mode="anchor"
    )
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter("{x:g}x")
    axes.set_ylabel("speed over the fastest peer")
    axes.axhline(1, color="black", linewidth=0.8)
    axes.axhline(2, color="grey", linewidth=0.8, linestyle=":")
    axes.margins(x=0.01)
    axes.legend(frameon=False, loc="upper left")
    figure.savefig(args.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
