import openpyxl
import pytest
from miniatures import write

from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError


def listed(tmp_path, rows, *merged):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(tmp_path / "list.xlsx")
    for number in range(6):
        write(tmp_path / "photos" / f"{number}.png", b"")
    return list_images(tmp_path / "photos", tmp_path / "list.xlsx")


def test_a_merged_cell_fills_its_range(tmp_path):
    rows = [
        ["Scans of 2024"],
        ["id", "label", "true_label", "group", "split", "note"],
        [0, "cat", None, "ann"],
        [1],
        [2, "dog", "cat", "bob"],
        [3, None, "dog", "eve", "test"],
        [4, "cat", "cat"],
        [5, "dog", "dog", "joe"],
    ]
    listing = listed(tmp_path, rows, "A1:F1", "B3:C4", "B5:B6", "D3:D4", "D6:D7", "E6:E9")
    assert listing.labels == ["cat", "cat", "dog", "dog", "cat", "dog"]
    assert list(listing.true_labels.values()) == ["cat", "cat", "cat", "dog", "cat", "dog"]
    assert list(listing.groups.values()) == ["ann", "ann", "bob", "eve", "eve", "joe"]
    assert (list(listing.splits.values()), listing.rejected) == (["train"] * 3 + ["test"] * 3, [])


def test_a_header_over_two_columns_and_rows_is_one_header(tmp_path):
    rows = [["id", "label"], [], [0, "cat"], [1, "dog", "unsure"]]
    listing = listed(tmp_path, rows, "A1:A2", "B1:C2")
    assert (listing.labels, listing.rejected) == (["cat", "dog"], [])


def test_a_split_column_needs_no_header(tmp_path):
    assert listed(tmp_path, [["id", "label"], [0, "cat"], [1, "cat", "test"]]).splits["1.png"] == "test"


def test_a_formula_without_its_result_is_no_blank(tmp_path):
    rows = [[0, "cat", '=IF(A2>0,"test","train")'], [1, "cat", '=IF(A3>0,"test","train")']]
    with pytest.raises(NoisylabError, match="line 2: the formula under 'split' was saved without its result"):
        listed(tmp_path, [["id", "label", "split"], *rows])
    assert listed(tmp_path, [["id", "label", "note"], *rows]).labels == ["cat", "cat"]
