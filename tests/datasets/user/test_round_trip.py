"""What noisylab writes reads back as it was, and none of it is a formula."""

import csv
import io
import json
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from miniatures import write

from noisylab.datasets.user.class_names import spell
from noisylab.datasets.user.decisions import class_cells, read_decisions
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError
from noisylab.utils.spreadsheets import cell_text, csv_text, path_cell, text_cell

SIGNS = "''=+-@\" \t\r\n,;|\\#é1a\u200b"
TEXTS = st.text(SIGNS, min_size=1, max_size=5)
CLASSES = st.lists(TEXTS.map(spell).filter(bool), min_size=1, max_size=4, unique=True)
ALIKE = ["+ve", "'+ve", "''+ve", "' +ve", "'tis", "-1", "'-1"]


def is_formula(cell):
    return cell.lstrip().startswith(tuple("=+-@")) and not re.fullmatch(r"-[0-9]+", cell)


def written(folder, header, rows):
    text = csv_text(header, rows)
    assert not any(is_formula(cell) for row in csv.reader(io.StringIO(text, newline="")) for cell in row)
    return write(folder / "written.csv", text.encode())


@settings(max_examples=300)
@given(TEXTS)
def test_a_cell_gives_its_text_back(text):
    assert cell_text(text_cell(text)) == text and not is_formula(text_cell(text))


@settings(max_examples=100)
@given(st.lists(TEXTS, min_size=1, max_size=4, unique=True), CLASSES)
@example(["=a\\b", " a", "# a", "'a", "-a", "1,\r", "b"], ALIKE)
def test_paths_classes_and_groups_come_back(tmp_path_factory, names, classes):
    folder = tmp_path_factory.mktemp("round")
    labels = {f"{name}.png": classes[at % len(classes)] for at, name in enumerate(names)}
    for path in labels:
        write(folder / "photos" / path, b"")
    rows = ([path_cell(path), *[text_cell(label)] * 3] for path, label in labels.items())
    listing = list_images(folder / "photos", written(folder, ("path", "label", "group", "true_label"), rows))
    assert listing.by_path == listing.groups == listing.true_labels == labels

    cells = class_cells(classes)
    rows = ([path_cell(path), "relabel", cells[label]] for path, label in labels.items())
    file = written(folder, ("path", "decision", "label"), rows)
    assert {path: one.label for path, one in read_decisions(file, folder / "photos", classes).photos.items()} == labels
    assert list_images(folder / "photos", file).by_path == labels


def labels_of(tmp_path, text):
    for number in range(3):
        write(tmp_path / "photos" / f"{number}.png", b"")
    return list_images(tmp_path / "photos", write(tmp_path / "list", text.encode())).labels


def test_a_users_own_apostrophe_stays(tmp_path):
    assert labels_of(tmp_path, "id,label\n0,'t Gooi\n1,'90s\n2,'-1\n") == ["'t Gooi", "'90s", "'-1"]
    assert labels_of(tmp_path, json.dumps([{"id": 0, "label": "'+ve"}])) == ["'+ve"]


def test_a_name_both_with_and_without_its_apostrophe_is_ambiguous(tmp_path):
    with pytest.raises(NoisylabError, match=r"""line 2, has "'\+ve".*line 3 has '\+ve'.*write it twice"""):
        labels_of(tmp_path, "id,label\n0,'+ve\n1,+ve\n")
