"""A page of 0.1.0 stored decisions in the browser by the numbers of its tiles, which only that page can explain."""

import json
import re
from pathlib import Path
from typing import Any

_DATA = re.compile(rb'<script id="data" type="application/json">(.*?)</script>', re.DOTALL)


def numbered_cards(report: Path) -> dict[str, Any] | None:
    """What a page needs to read them, from the `report` that it replaces. Each page hands this on to the next."""
    if not report.is_file() or not (match := _DATA.search(report.read_bytes())):
        return None
    try:
        data = json.loads(match[1])
        if "groups" not in data:
            return data["numbered"]
        classes = [one["name"] for one in data["classes"]]
        cards = [[card["cell"], classes[card["label"]]] for one in data["groups"] for card in one["cards"]]
        return {"key": data["key"], "classes": classes, "cards": cards}
    except (ValueError, LookupError, TypeError):
        return None
