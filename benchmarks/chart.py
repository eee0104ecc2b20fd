"""A bar chart in SVG."""

from collections.abc import Mapping
from html import escape

from benchmarks.harness.results import figure

WIDTH, LABEL_WIDTH, LONGEST_BAR = 680, 250, 360
TITLE_HEIGHT, ROW_HEIGHT, BAR_HEIGHT = 44, 32, 20
# The chart brings its own background, since no text colour reads well on both white and black.
PAPER, INK, ACCENT, MUTED = "#f6f8fa", "#1f2328", "#0969da", "#8c959f"


def bars(title: str, values: Mapping[str, float]) -> str:
    """The first bar is set apart by its colour."""
    height = TITLE_HEIGHT + ROW_HEIGHT * len(values) + 4
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" role="img" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" fill="{PAPER}"/>',
        f'<text x="16" y="27" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (label, value) in enumerate(values.items()):
        top = TITLE_HEIGHT + index * ROW_HEIGHT
        length = max(round(LONGEST_BAR * value / max(values.values())), 1)
        parts += [
            f'<text x="16" y="{top + 15}">{escape(label)}</text>',
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length}" height="{BAR_HEIGHT}" '
            f'fill="{MUTED if index else ACCENT}"/>',
            f'<text x="{LABEL_WIDTH + length + 8}" y="{top + 15}">{figure(value)}</text>',
        ]
    return "\n".join([*parts, "</svg>"])
