"""Small lists that unpack to something large. `benchmarks/photos/costly_lists.py` measures their time."""

import tracemalloc

import pyarrow
import pytest
from costly_lists import LISTS, repeated, sheet_rows, table, workbook
from miniatures import write
from pyarrow import parquet

from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError

COUNT = 600
REFUSED = {
    "workbook with a far row": "10,000,000 lines",
    "workbook of empty cells": "unpacks to more than .* XML tags",
    "Parquet with long labels": "line 1, has a value past the limit of 4,096 characters",
    "Parquet of equal rows": "unpacks to more than .* rows",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    for at in range(COUNT):
        (root / f"{at}.png").touch()
    return root


@pytest.mark.parametrize("name", [name for name in LISTS if name not in REFUSED])
def test_what_is_not_used_takes_no_memory(name, root, tmp_path):
    file = write(tmp_path / "list", LISTS[name](COUNT))
    tracemalloc.start()
    try:
        listing = list_images(root, file, expect_all=False)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert listing.labels == ["cat"] * COUNT
    assert peak < 2_800_000  # A cell for every row and column would need more, even at 8 bytes.


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_past_a_limit_is_refused(name, root, tmp_path):
    with pytest.raises(NoisylabError, match=REFUSED[name]):
        list_images(root, write(tmp_path / "list", LISTS[name](COUNT)))


def test_merged_ranges_that_overlap_are_limited(root, tmp_path):
    merges = "".join(f'<mergeCell ref="B2:B{COUNT + extra}"/>' for extra in range(2000))
    file = write(tmp_path / "list", workbook(sheet_rows(range(2, COUNT)), f"<mergeCells>{merges}</mergeCells>"))
    with pytest.raises(NoisylabError, match="merged cells, which is the limit"):
        list_images(root, file)


def test_unused_parquet_columns_may_hold_anything(root, tmp_path):
    others = {
        "thumbnail": [b"\xff\xd8"] * 2,
        "vector": [[0.5, 1.5]] * 2,
        "none": [None] * 2,
        "n": repeated("x" * 9999, 2),
    }
    listing = list_images(root, write(tmp_path / "list", table(2, part=["train", "test"], **others)))
    assert (listing.labels, listing.splits) == (["cat", "cat"], {"0.png": "train", "1.png": "test"})


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", None])
def test_parquet_in_several_row_groups_and_any_encoding(encoding, root, tmp_path):
    columns = {
        "id": [0, 1, 2, 3, 4],
        "cat": [True, False, None, True, False],
        "dog": [0.0, 1.0, 1.0, None, 1.0],
        "split": [None, None, "test", None, "val"],
        "group": pyarrow.array(["x", "y", "z", None, "x"]).dictionary_encode(),
    }
    options = {"use_dictionary": False, "column_encoding": {"split": encoding}} if encoding else {}
    parquet.write_table(pyarrow.table(columns), tmp_path / "list", row_group_size=2, **options)
    listing = list_images(root, tmp_path / "list")
    assert listing.labels == ["cat", "dog", "dog", "cat", "dog"]
    assert list(listing.splits.values()) == ["train", "train", "test", "train", "validation"]
    assert listing.groups == {"0.png": "x", "1.png": "y", "2.png": "z", "4.png": "x"}
