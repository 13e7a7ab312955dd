"""Plot error against time, and print the cost table, from the output of `bench MODEL --json`.

python scripts/plot_runtime_cost.py results/*.json -o docs/runtime-cost.svg
"""

import argparse
import html
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

Run = dict[str, Any]

PRESETS = ("fast", "balanced", "best")
BOUNDS = {"about": "", "at most": "≤ ", "at least": "≥ "}
COLORS = {"POM": "#666", "fp32": "#1f6fd0", "fp16": "#d9570f"}
PANEL_WIDTH, PANEL_HEIGHT, N_COLUMNS, LEGEND_HEIGHT = 300, 240, 3, 30
LEFT, RIGHT, TOP, BOTTOM = 46, 286, 26, 200


def text(x: float, y: float, words: str, anchor: str = "middle", extra: str = "") -> str:
    return (
        f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {extra}>{html.escape(words)}</text>'
    )


def line(points: list[tuple[float, float]], color: str) -> str:
    places = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{places}" fill="none" stroke="{color}" stroke-width="1.5"/>'


def panel(material: str, runs: list[Run]) -> Iterator[str]:
    rivals = {name[4:]: row for name, row in runs[0]["methods"].items() if name.startswith("POM ")}
    series = {"POM": rivals} | {
        arithmetic: {run["preset"]: run["methods"][f"relief {arithmetic}"] for run in runs}
        for arithmetic in ("fp32", "fp16")
    }
    rows = [row for points in series.values() for row in points.values()]
    times, psnrs = ([row[key] for row in rows] for key in ("ns_per_pixel", "lit_psnr"))
    time_span, psnr_span = (min(times) / 1.25, max(times) * 1.25), (min(psnrs) - 2, max(psnrs) + 3)

    def place(time: float, psnr: float) -> tuple[float, float]:
        x = np.interp(math.log(time), np.log(time_span), (LEFT, RIGHT))
        return float(x), float(np.interp(psnr, psnr_span, (BOTTOM, TOP)))

    yield text((LEFT + RIGHT) / 2, TOP - 8, material, extra='font-weight="bold"')
    for psnr in range(5 * math.ceil(psnr_span[0] / 5), int(psnr_span[1]) + 1, 5):
        y = place(times[0], psnr)[1]
        yield line([(LEFT, y), (RIGHT, y)], "#e6e6e6") + text(LEFT - 5, y + 4, str(psnr), "end")
    for time in (digit * 10.0**power for power in range(-3, 4) for digit in (1, 2, 5)):
        if time_span[0] <= time <= time_span[1]:
            x = place(time, 0)[0]
            yield line([(x, TOP), (x, BOTTOM)], "#e6e6e6") + text(x, BOTTOM + 14, f"{time:g}")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 29, "ns a pixel")
    yield text(-(TOP + BOTTOM) / 2, 16, "lit PSNR, dB", extra='transform="rotate(-90)"')
    for name, labelled in series.items():
        points = [place(row["ns_per_pixel"], row["lit_psnr"]) for row in labelled.values()]
        yield line(points, COLORS[name])
        for label, (x, y) in zip(labelled, points, strict=True):
            yield f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{COLORS[name]}"/>'
            if name == "POM":
                yield text(x + 2, y + 14, label, "start", f'fill="{COLORS[name]}"')
            elif name == "fp16":
                yield text(x - 6, y - 3, label, "end", f'fill="{COLORS[name]}"')


def plot(materials: dict[str, list[Run]]) -> Iterator[str]:
    width = N_COLUMNS * PANEL_WIDTH
    height = LEGEND_HEIGHT + PANEL_HEIGHT * math.ceil(len(materials) / N_COLUMNS)
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="11"><rect width="100%" height="100%" fill="white"/>'
    )
    for index, (name, color) in enumerate(COLORS.items()):
        x, label = (
            220 + 180 * index,
            "classical POM, by steps" if name == "POM" else f"relief, {name}",
        )
        yield line([(x, 16), (x + 20, 16)], color) + text(x + 26, 20, label, "start")
    for index, (material, runs) in enumerate(materials.items()):
        row, column = divmod(index, N_COLUMNS)
        left, top = column * PANEL_WIDTH, LEGEND_HEIGHT + row * PANEL_HEIGHT
        yield f'<g transform="translate({left} {top})">'
        yield from (*panel(material, runs), "</g>")
    yield "</svg>\n"


def table(materials: dict[str, list[Run]]) -> Iterator[str]:
    def shown(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:.{digits}f}"

    yield "| Material | Preset | Lit PSNR | fp32 | fp16 | Coop. vector | POM, same PSNR | Ratio, fp32 | Ratio, fp16 |"  # noqa: E501
    yield "|---|---|" + "--:|" * 7
    for material, runs in materials.items():
        for run in runs:
            names = ("fp32", "fp16", "cooperative vector")
            rows = [run["methods"].get(f"relief {name}", {}) for name in names]
            cells = [
                material if run is runs[0] else "",
                run["preset"],
                shown(rows[0]["lit_psnr"], 1),
            ]
            cells += [shown(row.get("ns_per_pixel"), 4) for row in rows]
            cells += [shown(rows[0]["pom_ns_at_same_psnr"], 4)]
            cells += [BOUNDS[row["ratio_is"]] + shown(row["cost_ratio"], 2) for row in rows[:2]]
            yield f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="one file for each relief model")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the SVG to write")
    arguments = parser.parse_args()
    runs = [json.loads(path.read_bytes()) for path in arguments.results]
    materials = defaultdict(list)
    for run in sorted(runs, key=lambda it: (it["material"].lower(), PRESETS.index(it["preset"]))):
        materials[run["material"]].append(run)
    arguments.output.write_text("\n".join(plot(materials)), encoding="utf-8")
    print(*table(materials), sep="\n")


if __name__ == "__main__":
    main()
