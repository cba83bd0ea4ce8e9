"""Keeping the labels of ticks apart, by the size that they really have."""

from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import Bbox

GAP = 0.06
"""Inches between two labels."""
_DPI = 144


def text_width(text: str, size: float = 8) -> float:
    """Of its longest line, in inches."""
    renderer, font = RendererAgg(1, 1, _DPI), FontProperties(size=size)
    return max(renderer.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / _DPI


def thin_numbers(axes: Axes) -> None:
    """Hide each number on the x axis that would touch the one before it. Its tick stays.

    Call it once the axes have their final size. Words are never hidden: a figure makes room for those.
    """
    dpi = axes.figure.dpi
    renderer, (low, high) = RendererAgg(1, 1, dpi), sorted(axes.get_xlim())
    before: Bbox | None = None
    for label in axes.get_xticklabels():
        if low <= label.get_position()[0] <= high and _is_number(label.get_text()) and not label.get_rotation():
            box = label.get_window_extent(renderer).padded(GAP * dpi / 2)
            if before is not None and box.overlaps(before):
                label.set_visible(False)
            else:
                before = box


def _is_number(text: str) -> bool:
    try:
        float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return False
    return True
