"""The headline figures as an SVG of bars."""

from loadtests.benchmark.committing import COMMITTED
from loadtests.benchmark.figures import Figures, number
from loadtests.benchmark.head_to_head import ACCEPTED, SOLD_OUT

WIDTH, LABELS, BARS, ROW = 770, 200, 480, 24


def chart(figures: Figures) -> str:
    parts, y = [], 6
    for measure in (ACCEPTED, SOLD_OUT, COMMITTED):
        medians = figures.medians(measure)
        medians = {name: value for name, value in medians.items() if "," not in name}
        parts.append(f'<text x="12" y="{y + 20}" font-weight="bold">{measure}</text>')
        y += ROW + 6
        for name, value in medians.items():
            length = round(BARS * value / max(medians.values()))
            colour = "#c62828" if name.startswith("Seckill") else "#8a94a0"
            parts += [
                f'<text x="{LABELS - 8}" y="{y + 14}" text-anchor="end">{name}</text>',
                f'<rect x="{LABELS}" y="{y}" width="{length}" height="18" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6}" y="{y + 14}">{number(value)}</text>',
            ]
            y += ROW
        y += 8
    frame = f'width="{WIDTH}" height="{y}" font-family="sans-serif" font-size="14"'
    paper = '<rect width="100%" height="100%" fill="#fff"/>'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', paper, *parts, "</svg>\n"]
    )
