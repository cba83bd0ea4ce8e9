"""COCO's JSON file, whose `annotations` tie its `images` to its `categories`."""

from collections import Counter
from pathlib import Path
from typing import Any

from noisylab.datasets.label_formats.grid import Grid, as_text, grid_of_objects
from noisylab.errors import NoisylabError

NAME = "the COCO annotations"


def grids(path: Path, document: Any) -> list[Grid]:
    """A row for each category of each image, or none if the document is not COCO's."""
    if not isinstance(document, dict) or not all(_are_objects(document.get(key)) for key in ("images", "annotations")):
        return []
    if not _are_objects(document.get("categories")) or not document["annotations"]:
        raise NoisylabError(f"{path} is a COCO file without categories or annotations, so it gives no labels.")
    names = class_names(by_id(path, "categories", document["categories"]), document["annotations"])
    images = by_id(path, "images", document["images"])
    found: dict[str, list[dict[str, Any]]] = {key: [] for key in images}
    for number, annotation in enumerate(document["annotations"], 1):
        image, category = as_text(annotation.get("image_id")), as_text(annotation.get("category_id"))
        for field, key, known in (("image_id", image, images), ("category_id", category, names)):
            if key not in known:
                raise NoisylabError(f"{path}, annotation {number}, has the {field} {key[:60]!r}, which the file lacks.")
        row = {"label": names[category], "annotator": annotation.get("annotator", annotation.get("annotator_id"))}
        # Several objects of one category give the image one label, and are no votes for it.
        is_object = annotation.get("bbox") or annotation.get("segmentation")
        found[image].append(row | {"bbox": "yes" if is_object else None})
    rows = (
        (number, {**image, "path": image.get("file_name") or image.get("coco_url"), **row})
        for number, (key, image) in enumerate(images.items(), 1)
        for row in found[key] or [{"label": None}]
    )
    filled = [(number, {name: cell for name, cell in row.items() if cell is not None}) for number, row in rows]
    return [grid_of_objects(path, filled, NAME)]


def class_names(categories: dict[str, dict[str, Any]], annotations: list[dict[str, Any]]) -> dict[str, str]:
    """A name that is in use under several supercategories is given with them, as in `bird > other`."""
    names = {key: (as_text(one.get("supercategory")), as_text(one.get("name", key))) for key, one in categories.items()}
    used = {as_text(one.get("category_id")) for one in annotations} & names.keys()
    uses = Counter(name for _, name in {names[key] for key in used})
    return {key: f"{above} > {name}" if above and uses[name] > 1 else name for key, (above, name) in names.items()}


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(one, dict) for one in value)


def by_id(path: Path, section: str, objects: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for one in objects:
        if found.setdefault(key := as_text(one.get("id")), one) != one:
            raise NoisylabError(
                f"{path} has two {section} with the id {key[:60]!r}, so its annotations could mean either. "
                "If it was joined from several files, number them again."
            )
    return found
