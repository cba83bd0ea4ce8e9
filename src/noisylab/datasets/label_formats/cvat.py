"""The XML of "CVAT for images", in which an image has tags or shapes, each with a label."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from noisylab.datasets.label_formats.grid import Grid, grid_of_objects
from noisylab.errors import NoisylabError

START = re.compile(r"\s*<(?:\?xml|!|annotations?\b)")
TAGS, SHAPES = "the CVAT tags", "the CVAT shapes"


def grids(path: Path, text: str) -> list[Grid]:
    """A row for each label of each image."""
    if "<!DOCTYPE" in text:  # Its entities could expand without bound.
        raise NoisylabError(f"{path} is XML with a DOCTYPE, which CVAT does not write. No other XML is read.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise NoisylabError(f"{path} is not valid XML ({error}).") from error
    if root.tag != "annotations" or not (images := root.findall("image")):
        raise NoisylabError(
            f'{path} is XML, but not in the format "CVAT for images", which is the only XML that is read. '
            "Export that format, or a CSV file with a path and a label in each row."
        )
    marks = marks_in(root)
    # A project's export has a folder for each subset, and their file names may repeat.
    has_subsets = len({image.get("subset") for image in images}) > 1
    rows = [(number, row) for number, image in enumerate(images, 1) for row in _rows(image, marks, has_subsets)]
    return [grid_of_objects(path, rows, TAGS if marks == "tag" else SHAPES)]


def marks_in(root: ElementTree.Element) -> str:
    """The XPath, within an image, of the elements that give its label. Shapes count only in a file without tags."""
    return "tag" if root.find("image/tag") is not None else "*[@label]"


def _rows(image: ElementTree.Element, marks: str, has_subsets: bool) -> Iterator[dict[str, str]]:
    """A label's attributes become columns, so that --label-column can choose one."""
    name, subset = image.get("name", ""), image.get("subset", "")
    shared = {"path": f"{subset}/{name}" if has_subsets and subset else name, "subset": subset}
    cells = (
        (
            *((one.get("name", ""), one.text or "") for one in mark.findall("attribute")),
            ("label", mark.get("label", "")),
        )
        for mark in image.findall(marks)
    )
    for own in dict.fromkeys(cells) or [(("label", ""),)]:
        yield dict(own) | shared | ({} if marks == "tag" else {"bbox": "yes"})
