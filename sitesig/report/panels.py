"""A grid of small panels. Its margins are fixed, since fitting them takes longer than drawing."""

from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sitesig.report.canvas import PALETTE, WIDTH_INCHES, short

SCHEME_STYLES: dict[str, dict[str, Any]] = {
    "standard": {"color": PALETTE[1], "label": "Standard folds"},
    "preserved": {"color": PALETTE[0], "label": "Unseen sites"},
}
_HATCHES = ("", "///", "...")
LEGEND_INCHES, _TITLE_INCHES = 0.3, 0.28


def panel_grid(
    titles: Sequence[str],
    *,
    across: int = 4,
    height: float = 1.5,
    below: float = 0.4,
    left: float = 0.55,
    gap: float = 0.3,
    above: float = 0,
) -> tuple[Figure, list[Axes]]:
    """Sizes are in inches: `below` each panel, `left` of the first column, and the `gap` between columns."""
    row = _TITLE_INCHES + height + below
    total = above + row * -(-len(titles) // across)
    width = (WIDTH_INCHES - left - 0.15 + gap) / across - gap
    figure, panels = Figure((WIDTH_INCHES, total)), []
    for index, title in enumerate(titles):
        down, column = divmod(index, across)
        x, y = left + column * (width + gap), total - above - row * (down + 1) + below
        axes = figure.add_axes((x / WIDTH_INCHES, y / total, width / WIDTH_INCHES, height / total))
        axes.set_title(short(title, int(14 * (width + gap))), y=1)
        axes.tick_params(labelsize=8, length=2, pad=2)
        panels.append(axes)
    return figure, panels


def shared_legend(figure: Figure, panels: Iterable[Axes]) -> None:
    entries = {
        label: handle
        for axes in panels
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="upper left", ncols=len(entries) or 1, borderaxespad=0)


def class_style(index: int) -> dict[str, Any]:
    turn, colour = divmod(index, len(PALETTE))
    return {"facecolor": PALETTE[colour], "hatch": _HATCHES[turn % len(_HATCHES)]}


def legend_below(axes: Axes, handles: Iterable[Any], labels: Iterable[str]) -> None:
    options = {"fontsize": 8, "borderpad": 0, "labelspacing": 0.2, "handlelength": 1, "borderaxespad": 0.3}
    axes.legend(
        list(handles),
        [short(label, 24) for label in labels],
        loc="upper left",
        bbox_to_anchor=(0, 0),
        **options,
    )
