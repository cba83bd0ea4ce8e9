"""A corrected copy of an annotation tool's export: the kept images, with their final labels and all else unchanged."""

import json
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from noisylab.datasets.label_formats import coco, cvat, json_lines, label_studio
from noisylab.datasets.label_formats.grid import as_text
from noisylab.datasets.user.class_names import spell

Kept = Mapping[int, tuple[str, str]]
"""By its number in the file, from 1, each kept image's label before and after the decisions."""
Writer = Callable[[Path, str, str, Kept, Mapping[str, str]], str]
"""Takes the file, its text, the column that is to hold the labels, the kept images and the renamed classes."""


def _coco(file: Path, text: str, column: str, kept: Kept, renames: Mapping[str, str]) -> str:
    (document,) = json_lines.objects(file, text)
    images, categories = (coco.by_id(file, section, document[section]) for section in ("images", "categories"))
    labels = {key: kept[number] for number, key in enumerate(images, 1) if number in kept}
    names = coco.class_names(categories, document["annotations"])
    in_use = [as_text(one["category_id"]) for one in document["annotations"]]
    named = {spell(names[key]): categories[key] for key in (*categories, *in_use)}
    document["images"] = [images[key] for key in labels]
    document["annotations"] = [one for one in document["annotations"] if as_text(one["image_id"]) in labels]
    if column != "label":
        for key, (_, after) in labels.items():
            images[key][column] = after
        return json.dumps(document, ensure_ascii=False)
    for old, new in renames.items():  # A renamed category keeps its id.
        if old in named and new not in named:
            named[new] = named.pop(old)
            named[new]["name"] = new
    free_ids = count(max((int(key) for key in categories if key.isdecimal()), default=0) + 1)
    for annotation in document["annotations"]:
        before, after = labels[as_text(annotation["image_id"])]
        if after not in named:
            named[after] = {"id": next(free_ids), "name": after}
            document["categories"].append(named[after])
        if after != before:
            annotation["category_id"] = named[after]["id"]
    return json.dumps(document, ensure_ascii=False)


def _label_studio(file: Path, text: str, column: str, kept: Kept, renames: Mapping[str, str]) -> str:
    tasks = json_lines.objects(file, text)

    def results(task: dict[str, Any]) -> list[dict[str, Any]]:
        return [result for one in label_studio.annotations(task) for result in one.get("result") or []]

    is_question = any(result.get("from_name") == column for task in tasks for result in results(task))
    for number, (before, after) in kept.items():
        task = tasks[number - 1]
        if not is_question and column not in label_studio.ONLY_ANSWER:
            task["data"][column.removeprefix("data.")] = after
        elif after != before:
            for result in results(task):
                if result.get("value") and (not is_question or result.get("from_name") == column):
                    result["value"] = label_studio.relabelled(result["value"], after)
    return json.dumps([tasks[number - 1] for number in kept], ensure_ascii=False)


def _cvat(file: Path, text: str, column: str, kept: Kept, renames: Mapping[str, str]) -> str:
    root = ElementTree.fromstring(text.lstrip())
    images, marks = root.findall("image"), cvat.marks_in(root)
    for number, (before, after) in kept.items():
        for mark in images[number - 1].findall(marks):
            if column != "label":
                own = [one for one in mark.findall("attribute") if one.get("name") == column]
                (own or [ElementTree.SubElement(mark, "attribute", name=column)])[-1].text = after
            elif after != before:
                mark.set("label", after)
    if column == "label" and (declared := root.find("meta//labels")) is not None:
        known = {spell(one.text or "") for one in declared.findall("label/name")}
        for name in sorted({after for _, after in kept.values()} - known):
            ElementTree.SubElement(ElementTree.SubElement(declared, "label"), "name").text = name
    left_out = {image for number, image in enumerate(images, 1) if number not in kept}
    root[:] = [element for element in root if element not in left_out]
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode")


WRITERS: dict[str, tuple[Writer, str]] = {
    coco.NAME: (_coco, ".json"),
    label_studio.NAME: (_label_studio, ".json"),
    **dict.fromkeys((cvat.TAGS, cvat.SHAPES), (_cvat, ".xml")),
}
"""By what a list's rows were made from, the function that writes it back, and the suffix of such a file."""
