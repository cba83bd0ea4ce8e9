"""HTML for the results that a notebook shows. Every function takes plain text, and escapes it."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

MOST_ROWS = 20


@dataclass(frozen=True, repr=False)
class Gallery:
    """Pictures with captions. A notebook draws it, and `html` is the same as text."""

    title: str
    html: str

    def _repr_html_(self) -> str:
        return self.html

    def __repr__(self) -> str:
        return f"<{self.title}>"


def section(*parts: str) -> str:
    """Joins what the other functions gave. The classes keep Jupyter from reading a `$` in a name as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def paragraphs(texts: Iterable[str]) -> str:
    return "".join(f"<p>{_text(text)}</p>" for text in texts)


def facts(title: str, rows: Iterable[tuple[str, object]]) -> str:
    """A table with a name and a value in each row."""
    body = "".join(f"<tr><th>{_text(name)}</th><td>{_text(value)}</td></tr>" for name, value in rows)
    return f"<table><caption>{_text(title)}</caption>{body}</table>"


def table(title: str, heads: Sequence[str], rows: Iterable[Sequence[object]], total: int) -> str:
    """The first `MOST_ROWS` of `total` rows, or nothing if there are none."""
    shown = [_row("td", row) for _, row in zip(range(MOST_ROWS), rows, strict=False)]
    if not shown:
        return ""
    caption = _text(f"{title} (the first {len(shown)} of {total:,})" if total > len(shown) else title)
    head = _row("th", heads)
    return f"<table><caption>{caption}</caption><thead>{head}</thead><tbody>{''.join(shown)}</tbody></table>"


def picture(jpeg: bytes, name: str) -> str:
    return f'<img alt="{_text(name)}" src="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}">'


def gallery(title: str, figures: Iterable[tuple[Sequence[str], Sequence[str]]]) -> Gallery:
    """Each figure has what `picture` gave for its pictures, and the lines of its caption."""
    tiles = "".join(
        f'<figure style="margin:0;max-width:{200 * max(len(pictures), 1)}px;overflow-wrap:anywhere">'
        f"{' '.join(pictures)}<figcaption>{'<br>'.join(map(_text, lines))}</figcaption></figure>"
        for pictures, lines in figures
    )
    grid = f'<div style="display:flex;flex-wrap:wrap;gap:16px">{tiles}</div>'
    return Gallery(title, section(paragraphs([title]), grid))


def percent(share: float, interval: Sequence[float] | None = None) -> str:
    text = f"{100 * share:.1f} %"
    return text if interval is None else f"{text} ({100 * interval[0]:.1f} to {100 * interval[1]:.1f})"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"


def _text(value: object) -> str:
    # A file's name may not be valid Unicode, and a notebook could then not be saved.
    return escape(f"{value:,}" if type(value) is int else str(value)).encode(errors="backslashreplace").decode()
