"""A laid-out table as LaTeX: whole floats with their notes, or one tabular to paste."""

import re
from dataclasses import replace

from noisylab.results.ranking import Column
from noisylab.results.tables.escaping import latex
from noisylab.results.tables.grid import Entry, Grid, Line, Page
from noisylab.results.tables.markup import body_rows
from noisylab.utils.text import one_line

_LINES_PER_FLOAT = 40
_RECIPE_WRAPS = 30
"""Characters of a recipe, beyond which its column has a fixed width and wraps."""


def to_latex(page: Page) -> str:
    return "\n".join(_floats(page) if page.bare is None else _bare(page, page.bare)) + "\n"


def _bare(page: Page, grid: Grid) -> list[str]:
    """With no notes, so a last column says how the rows' recipes differ."""
    comments = [r"Needs \usepackage{booktabs}.", page.preset, grid.caption]
    if page.recipes.usual:
        blank: dict[Column, Entry] = {column: [] for column in grid.columns}
        usual = Line(["unless stated", *[""] * (len(grid.headings) - 1)], blank, minor=True, recipe=page.recipes.usual)
        grid = replace(grid, lines=[*grid.lines, usual])
    recipes = [line.recipe for line in grid.lines]
    wraps = max(map(len, recipes), default=0) > _RECIPE_WRAPS
    box = r"\parbox[t]{{0.3\linewidth}}{{\scriptsize\raggedright {}\strut}}" if wraps else r"{{\scriptsize {}}}"
    last = [box.format(latex(text)) if text else "" for text in recipes]
    return [*(f"% {one_line(comment)}" for comment in comments), *_tabular(grid, last if any(last) else None)]


def _floats(page: Page) -> list[str]:
    """One `table` float, or several if one would overrun the page. Each names the preset, or a comment does."""
    floats: list[list[Grid]] = [[]]
    for grid in (part for whole in page.grids for part in _short_grids(whole)):
        if floats[-1] and sum(len(other.lines) + 4 for other in (*floats[-1], grid)) > _LINES_PER_FLOAT:
            floats.append([])
        floats[-1].append(grid)
    lines = [r"% Needs \usepackage{booktabs,graphicx}."]
    if not page.banner:
        lines.append(f"% {one_line(page.preset)}")
    for index, grids in enumerate(floats):
        title = f"{(page.caption or page.title).rstrip('.')}{' (continued)' if index else ''}."
        title = page.caption if page.caption and not index else title
        if page.banner:
            title += f"{'' if title.endswith(('.', '?', '!')) else '.'} {page.preset}"
        lines += [r"\begin{table}[htbp]", r"\centering", rf"\caption{{{latex(title)}}}"]
        if not index:
            lines.append(rf"\label{{tab:{re.sub(r'[^A-Za-z0-9_-]', '-', page.name)}}}")
        lines.append(r"\small")
        for grid in grids:
            lines += [rf"{latex(grid.caption)}\par\smallskip"] if grid.caption else []
            *tabular, end = _tabular(grid)
            lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%", *tabular]
            lines.append(end + r"}\par\medskip")
        if page.notes and index == len(floats) - 1:
            lines += [r"\begin{minipage}{\linewidth}\footnotesize\raggedright"]
            lines += [*(rf"{latex(note)}\par" for note in page.notes), r"\end{minipage}"]
        lines.append(r"\end{table}")
    return lines


def _short_grids(grid: Grid) -> list[Grid]:
    """In parts that fit a float. A published line stays with the line above it."""
    parts: list[list[Line]] = [[]]
    for line in grid.lines:
        if len(parts[-1]) >= _LINES_PER_FLOAT - 4 and not line.minor:
            parts.append([])
        parts[-1].append(line)
    return [replace(grid, lines=lines) for lines in parts]


def _tabular(grid: Grid, recipes: list[str] | None = None) -> list[str]:
    labels = len(grid.headings)
    spans, rules, start = [""] * labels, "", labels + 1
    for heading, columns in grid.groups:
        spans.append(rf"\multicolumn{{{len(columns)}}}{{c}}{{{latex(heading)}}}")
        rules += rf"\cmidrule(lr){{{start}-{start + len(columns) - 1}}}"
        start += len(columns)
    heads = [*map(latex, grid.headings + grid.noises)]
    body = body_rows(grid, _latex_figure, r"\textbf{{{}}}", r"\quad\textit{{{}}}")
    if recipes:
        spans, heads = [*spans, ""], [*heads, "Recipe"]
        body = [[*row, recipe] for row, recipe in zip(body, recipes, strict=True)]
    return [
        rf"\begin{{tabular}}{{{'l' * labels}{'c' * len(grid.columns)}{'l' * bool(recipes)}}}",
        r"\toprule",
        rf"{' & '.join(spans)} \\",
        rules,
        rf"{' & '.join(heads)} \\",
        r"\midrule",
        *(rf"{' & '.join(row)} \\" for row in body),
        r"\bottomrule",
        r"\end{tabular}",
    ]


def _latex_figure(text: str) -> str:
    """A deviation is set small, so that a wide table need not shrink as much."""
    return re.sub(r" (\$\\pm\$) ([0-9.]+)$", r"{\\tiny\1\2}", latex(text))
