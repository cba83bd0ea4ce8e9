"""MkDocs hooks that make pages of the README, the changelog and CONTRIBUTING.md, which lie outside docs/."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
PAGES = {"README.md": "index.md", "CHANGELOG.md": "changelog.md", "CONTRIBUTING.md": "contributing.md"}


def on_files(files: Files, config: Any) -> Files:
    for name, page in PAGES.items():
        text = (ROOT / name).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Links to those three files must work in the repository too, so they are turned into links to the pages here."""
    to_top = "../" * page.file.src_uri.count("/")
    return re.sub(
        rf"\]\((?:\.\./)*({'|'.join(map(re.escape, PAGES))})", lambda link: f"]({to_top}{PAGES[link[1]]}", markdown
    )
