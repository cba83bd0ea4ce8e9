"""A laid-out table as plain text and Markdown."""

import textwrap
from collections.abc import Callable

from noisylab.results.tables.escaping import markdown, markdown_block
from noisylab.results.tables.grid import Entry, Grid, Page
from noisylab.utils.text import one_line

_TEXT_WIDTH = 110


def to_text(page: Page) -> str:
    blocks = ["\n".join(filter(None, map(one_line, (page.title, page.caption, page.preset * page.banner))))]
    for grid in page.grids:
        rows = [[*map(one_line, grid.headings + grid.noises)], *body_rows(grid, one_line, "*{}*", "  {}")]
        widths = _widths(rows)
        above, start = "", len(grid.headings)
        for heading, columns in grid.groups:
            end = start + len(columns)
            widths[start] += max(0, len(heading) - sum(widths[start:end]) - 2 * (len(columns) - 1))
            above = above.ljust(sum(widths[:start]) + 2 * start) + one_line(heading)
            start = end
        lines = ["  ".join(row).rstrip() for row in _pad(rows, widths, len(grid.headings))]
        lines.insert(1, "  ".join("-" * width for width in widths))
        blocks.append("\n".join(filter(None, [one_line(grid.caption), above, *lines])))
    notes = [textwrap.fill(one_line(note), _TEXT_WIDTH, subsequent_indent="  ") for note in page.notes]
    return "\n\n".join(filter(None, [*blocks, "\n".join(notes)])) + "\n"


def to_markdown(page: Page) -> str:
    blocks = [f"# {markdown(page.title)}", markdown_block(page.caption), f"**{markdown(page.preset)}**" * page.banner]
    for grid in page.grids:
        alone = len(grid.groups) == 1
        datasets = [name for name, columns in grid.groups for _ in columns]
        heads = grid.noises if alone else [": ".join(pair) for pair in zip(datasets, grid.noises, strict=True)]
        rows = [[*map(markdown, grid.headings + heads)], *body_rows(grid, markdown, "**{}**", "*{}*")]
        widths = [max(3, width) for width in _widths(rows)]
        labels = len(grid.headings)
        rows.insert(1, ["-" * width if i < labels else "-" * (width - 1) + ":" for i, width in enumerate(widths)])
        blocks += [markdown_block(grid.caption), f"## {markdown(grid.groups[0][0])}" if alone else ""]
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in _pad(rows, widths, labels)))
    blocks.append("\n".join(f"- {markdown_block(note)}" for note in page.notes))
    return "\n\n".join(filter(None, blocks)) + "\n"


def body_rows(grid: Grid, escape: Callable[[str], str], bold: str, minor: str) -> list[list[str]]:
    def join(entry: Entry) -> str:
        return "".join(bold.format(escape(span.text)) if span.bold else escape(span.text) for span in entry)

    rows = []
    for line in grid.lines:
        first, *others = map(escape, line.labels)
        entries = [join(line.entry(column)) for column in grid.columns]
        rows.append([minor.format(first) if line.minor else first, *others, *entries])
    return rows


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def _pad(rows: list[list[str]], widths: list[int], labels: int) -> list[list[str]]:
    """Labels go to the left, and numbers to the right."""
    return [
        [text.ljust(widths[i]) if i < labels else text.rjust(widths[i]) for i, text in enumerate(row)] for row in rows
    ]
