"""Draw the README's chart from the table in docs/results.md: `python benchmarks/apply_chart.py`."""

import re
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
BARS = {"Without the cache": (2, "#9dbfe0"), "With the cache, in the fourth epoch": (4, "#0b5cad")}

section = (DOCS / "results.md").read_text().split("## What apply gains")[1].split("\n## ")[0]
rows = [line.strip("| ").split(" | ") for line in re.findall(r"^\| .*", section, re.M)][1:]
figure = Figure((8, 4.4), layout="constrained")
axes = figure.subplots()
for offset, (label, (column, colour)) in zip((-0.2, 0.2), BARS.items(), strict=True):
    gains = [float(row[column].split()[0]) for row in rows]
    bars = axes.barh([n + offset for n in range(len(rows))], gains, 0.4, color=colour, label=label)
    axes.bar_label(bars, fmt="%.1fx", padding=3, fontsize=8)
axes.axvline(1, color="#565e69", linewidth=0.8)
axes.set_yticks(range(len(rows)), [row[0].replace("`", "") for row in rows], fontsize=9)
axes.set(xlabel="Images a second under apply, relative to the script alone")
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="lower right")
with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
    figure.savefig(DOCS / "apply-gain.svg", metadata={"Date": None})
