"""Archives, WebDataset shards and Parquet files in place of a folder."""

import gzip
import io
import json
import stat
import tarfile
import zipfile

import numpy as np
import pyarrow
import pytest
from miniatures import write, write_photo
from pyarrow import parquet

from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import has_no_labels, list_labelled
from noisylab.datasets.fetch import archives
from noisylab.datasets.source import AbsentError, Reading
from noisylab.datasets.user.lists.listed_files import listed_rows
from noisylab.datasets.user.packed import unpacking
from noisylab.errors import NoisylabError
from noisylab.utils.progress import Reporter

SAMPLES = [
    (split, label, n) for n, (split, label) in enumerate((s, c) for s in ("train", "test") for c in ("cat", "dog") * 2)
]


def jpeg(number):
    return b"\xff\xd8\xff" + bytes([number])


EXPECTED = {jpeg(n): (label, split) for split, label, n in SAMPLES}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(data := io.BytesIO(), "w", compression) as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return data.getvalue()


def tarred(members, mode="w"):
    with tarfile.open(fileobj=(data := io.BytesIO()), mode=mode) as packed:
        for name, content in members.items() if isinstance(members, dict) else members:
            member = name if isinstance(name, tarfile.TarInfo) else tarfile.TarInfo(name)
            member.size = len(content)
            packed.addfile(member, io.BytesIO(content))
    return data.getvalue()


def table(columns, **classes):
    about = {"info": {"features": {name: {"names": names, "_type": "ClassLabel"} for name, names in classes.items()}}}
    parquet.write_table(pyarrow.table(columns, metadata={"huggingface": json.dumps(about)}), data := io.BytesIO())
    return data.getvalue()


def folders(pattern, only=None):
    return {pattern.format(s=s, c=c, n=n): jpeg(n) for s, c, n in SAMPLES if only in (None, s)}


def shard(split, extension, text, part=slice(None)):
    members = {}
    for key, (_, label, n) in enumerate([one for one in SAMPLES if one[0] == split][part]):
        members |= {f"{key}.jpg": jpeg(n), f"{key}.{extension}": text(label).encode()}
    return tarred(members)


def hub(split, path=lambda n: f"{n}.jpg", part=slice(None)):
    own = [one for one in SAMPLES if one[0] == split][part]
    images = [{"bytes": jpeg(n), "path": path(n)} for *_, n in own]
    columns = {"image": images, "label": [int(c == "dog") for _, c, _ in own], "vector": [[0.5]] * len(own)}
    return table(columns, label=["cat", "dog"])


def number(label):
    return str(int(label == "dog"))


SPLITS = ("train", "test")
FORMS = {
    "a.zip": lambda: {"a.zip": zipped(folders("a/{s}/{c}/{n}.jpg") | {"__MACOSX/a/._1.jpg": b"x", "a/train/": b""})},
    "windows.ZIP": lambda: {"windows.ZIP": zipped(folders("{s}\\{c}\\{n}.jpg") | {"train\\": b""})},
    "a.tar.gz": lambda: {"a.tar.gz": tarred(folders("./{s}/{c}/{n}.jpg"), "w:gz")},
    "boxes.tar": lambda: {
        "boxes.tar": tarred(folders("{s}/{c}/{n}.jpg") | {f"{s}/{c}/{n}.txt": b"0 1 1" for s, c, n in SAMPLES})
    },
    "download": lambda: {"download": zipped(folders("{s}/{c}/{n}.jpg"))},
    "zips": lambda: {f"zips/{s}.zip": zipped(folders("{c}/{n}.jpg", s)) for s in SPLITS},
    "nested": lambda: {
        "nested/train.zip": zipped(
            {f"{s}/{c}/{n}.jpg": jpeg(n) for s, c, n in SAMPLES if n < 6},
        ),
        "nested/test.zip": zipped({f"{c}/{n}.jpg": jpeg(n) for _, c, n in SAMPLES if n >= 6}),
    },
    "again.tar": lambda: {"again.tar": tarred([*folders("{s}/{c}/{n}.jpg").items()] * 2)},
    "parts": lambda: {f"parts/p-{at}.zip": zipped(folders("{s}/{c}/{n}.jpg", s)) for at, s in enumerate(SPLITS)},
    "numbers": lambda: (
        {f"numbers/{s}/0.tar": shard(s, "cls", number) for s in SPLITS} | {"numbers/classnames.txt": "cat\ndog\n"}
    ),
    "json": lambda: {
        f"json/my-{s}-00.tar": shard(s, "json", lambda c: json.dumps({"label": c, "path": "x"})) for s in SPLITS
    },
    "{train,test}-{0..1}.tar": lambda: {
        f"{s}-{at}.tar": shard(s, "txt", str, slice(at, None, 2)) for s in SPLITS for at in (0, 1)
    },
    "hub": lambda: (
        {f"hub/data/{s}-00000-of-00001.parquet": hub(s) for s in SPLITS} | {"hub/README.md": "", "hub/teaser.png": "x"}
    ),
    "converted": lambda: {f"converted/default/{s}/0000.parquet": hub(s, lambda n: None) for s in SPLITS},
    "*.parquet": lambda: {
        f"{s}-{at}.parquet": hub(s, lambda n: "../../same.jpg", slice(at, None, 2)) for s in SPLITS for at in (0, 1)
    },
}


def opened(tmp_path, name, files=(), labels=None, **reading):
    for path, content in dict(files).items():
        write(tmp_path / "data" / path, content)
    labels = labels and tmp_path / "data" / labels
    return Inputs(tmp_path / "data" / name, labels, cache=tmp_path / "cache", reading=Reading(**reading))


def listing_of(inputs):
    return list_labelled(inputs, inputs.cache / "out", Reporter(quiet=True)).listing


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_images_and_is_unpacked_once(name, tmp_path, monkeypatch):
    inputs = opened(tmp_path, name, FORMS[name]())
    before = sorted((tmp_path / "data").rglob("*"))
    listing = listing_of(inputs)
    found = {
        (inputs.root / path).read_bytes(): (label, listing.splits[path]) for path, label in listing.by_path.items()
    }
    assert (found, listing.warnings, has_no_labels(inputs)) == (EXPECTED, [], False)
    assert sorted((tmp_path / "data").rglob("*")) == before
    monkeypatch.setattr(unpacking, "_unpack", lambda *_: pytest.fail("unpacked again"))
    (tmp_path / "data").rename(tmp_path / "moved")
    assert Inputs(tmp_path / "moved" / name, cache=inputs.cache).root == inputs.root


def test_a_changed_archive_is_unpacked_again_into_a_private_folder(tmp_path):
    for label in "ab":
        inputs = opened(tmp_path, "a.zip", {"a.zip": zipped({f"{label}/1.jpg": b"", "z/1.jpg": b""})})
        assert listing_of(inputs).classes == [label, "z"]
    assert stat.S_IMODE(inputs.root.parents[1].stat().st_mode) == 0o700


def test_an_archive_for_each_class(tmp_path):
    files = {f"set/{label}.tar": tarred({"1.jpg": b""}) for label in ("n01440764", "n01443537")}
    assert listing_of(opened(tmp_path, "set", files)).classes == ["n01440764", "n01443537"]


def test_a_folder_with_images_is_not_read_from_its_backup(tmp_path):
    files = {"set/a/1.jpg": b"", "set/README.md": "", "set/backup.zip": zipped({"b/1.jpg": b""})}
    assert opened(tmp_path, "set", files).root == tmp_path / "data/set" and not (tmp_path / "cache").exists()


def test_a_list_may_lie_inside_and_messages_name_the_archive(tmp_path):
    files = {"a.zip": zipped({"photos/1.jpg": b"", "list.csv": "path,label\nphotos/1.jpg,cat", "bad.csv": "x,y"})}
    assert has_no_labels(opened(tmp_path, "a.zip", files))
    assert listing_of(opened(tmp_path, "a.zip", labels="a.zip/list.csv")).by_path == {"photos/1.jpg": "cat"}
    with pytest.raises(NoisylabError, match=r"does not exist.*give .*data.a\.zip.list\.csv"):
        listing_of(opened(tmp_path, "a.zip", labels="list.csv"))
    with pytest.raises(NoisylabError, match=r"data.a\.zip.bad\.csv has no 'path'"):
        listing_of(opened(tmp_path, "a.zip", labels="a.zip/bad.csv"))


def test_the_columns_of_a_parquet_file_can_be_chosen(tmp_path):
    columns = {"photo_a": [jpeg(0), jpeg(1)], "photo_b": [jpeg(2), jpeg(3)], "fine": [1, -1], "coarse": [0, 0]}
    files = {"a.parquet": table(columns, fine=["cat", "dog"], coarse=["pet"])}
    with pytest.raises(NoisylabError, match=r"several columns of images.*--path-column"):
        listing_of(opened(tmp_path, "a.parquet", files))
    with pytest.raises(NoisylabError, match=r"data.a\.parquet has no 'label' column.*'fine', 'coarse'"):
        listing_of(opened(tmp_path, "a.parquet", path_column="photo_b"))
    inputs = opened(tmp_path, "a.parquet", path_column="photo_b", label_column="fine")
    assert {(inputs.root / path).read_bytes(): label for path, label in listing_of(inputs).by_path.items()} == {
        jpeg(2): "dog"
    }


def test_names_in_a_zip_file_are_utf8_unless_the_encoding_is_named(tmp_path):
    plain = zipped({"XXXX/1.jpg": b"", "b/1.jpg": b""})
    files = {
        "mac.zip": plain.replace(b"XXXX", "ёж".encode()),
        "dos.zip": plain.replace(b"XXXX", "утка".encode("cp866")),
    }
    assert listing_of(opened(tmp_path, "mac.zip", files, encoding="cp1251")).classes == ["b", "ёж"]
    assert listing_of(opened(tmp_path, "dos.zip", encoding="cp866")).classes == ["b", "утка"]
    with pytest.raises(NoisylabError, match=r"not UTF-8 text.*--encoding"):
        listing_of(opened(tmp_path, "dos.zip"))


def entry(name, kind, **fields):
    member = tarfile.TarInfo(name)
    member.type = kind
    for field, value in fields.items():
        setattr(member, field, value)
    return member


def zip_link():
    member = zipfile.ZipInfo("a/1.jpg")
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return zipped({member: "../../outside"})


ZEROS = bytes(3_000_000)
REFUSED = {
    "up.zip": (lambda: zipped({"a/../../../../../out.jpg": b""}), "points outside"),
    "up.tar": (lambda: tarred({"..\\..\\out.jpg": b""}), "points outside"),
    "drive.zip": (lambda: zipped({"./C:/out.jpg": b""}), "points outside"),
    "link.zip": (zip_link, "is a link"),
    "link.tar": (lambda: tarred({entry("a", tarfile.SYMTYPE, linkname=".."): b"", "a/1.jpg": b""}), "is a link"),
    "hard.tar": (lambda: tarred({entry("1.jpg", tarfile.LNKTYPE, linkname="../x"): b""}), "is a link"),
    "twice.tar": (lambda: tarred([("a/1.jpg", b"1"), ("a/1.jpg", b"2")]), "occurs twice"),
    "deep.zip": (lambda: zipped({"a/" * 60 + "1.jpg": b""}), "limit of 50 folders"),
    "bomb.zip": (lambda: zipped({"a/1.jpg": ZEROS}), "unpacks to more than .* bytes"),
    "bomb.tgz": (lambda: tarred({".hidden": ZEROS}, "w:gz"), "unpacks to more than .* bytes"),
    "tail.tgz": (lambda: gzip.compress(tarred({"a/1.jpg": b""}) + ZEROS), "unpacks to more than .* bytes"),
    "header.tgz": (lambda: tarred({"1.jpg": b"", entry("x", tarfile.XHDTYPE): ZEROS}, "w:gz"), "a header declares"),
    "many.tgz": (
        lambda: tarred({entry(str(n), tarfile.DIRTYPE): b"" for n in range(900)}, "w:gz"),
        "more than .* entries",
    ),
    "bomb.parquet": (lambda: table({"image": [bytes(100_000)] * 100}), "unpacks to more than .* bytes"),
    "cut.zip": (lambda: zipped({"a/1.jpg": b"x"})[:-30], "not a complete"),
    "cut.parquet": (lambda: hub("train")[:-30], "damaged Parquet"),
    "list.parquet": (lambda: table({"path": ["1.jpg"], "label": ["a"]}), "holds no images.*--labels"),
    "masks.tar": (
        lambda: tarred({"0.jpg": b"", "0.cls": b"1", "0.mask.png": b""}),
        "several images for the sample '0'",
    ),
    "photos.rar": (lambda: b"Rar!", "is not a folder, a ZIP or tar archive, or a Parquet file"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_unsafe_or_broken_is_refused_and_leaves_nothing(name, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 1_000_000)
    monkeypatch.setattr(archives, "FREE_ENTRIES", 100)
    make, message = REFUSED[name]
    with pytest.raises(NoisylabError, match=rf"data.{name}.*{message}"):
        listing_of(opened(tmp_path, name, {name: make()}))
    left = [file for file in tmp_path.rglob("*") if not file.is_dir() and file.suffix not in (".lock", ".sha256")]
    assert left == [tmp_path / "data" / name]


def test_a_missing_shard_and_mixed_versions_are_errors(tmp_path):
    with pytest.raises(NoisylabError, match=r"do not exist: .*s-1\.tar"):
        listing_of(opened(tmp_path, "s-{0..1}.tar", {"s-0.tar": shard("train", "cls", number)}))
    with pytest.raises(NoisylabError, match="several versions of a dataset, in 'cropped', 'full'"):
        listing_of(opened(tmp_path, "hub", {f"hub/{one}/train-0.parquet": hub("train") for one in ("full", "cropped")}))


def test_a_dataset_has_one_key_as_a_folder_and_as_an_archive(tmp_path, reader):
    for split, label, n in SAMPLES:
        write_photo(tmp_path / f"photos/{split}/{label}/{n}.jpg", 0, np.random.default_rng(n), 24)
    files = {file.relative_to(tmp_path / "photos").as_posix(): file.read_bytes() for file in tmp_path.rglob("*.jpg")}
    folder, packed = (
        reader("mine", path=tmp_path / "photos"),
        reader("mine", path=write(tmp_path / "a.zip", zipped(files))),
    )
    assert (packed.content().digest, packed.samples()) == (folder.content().digest, folder.samples())


def test_a_list_in_an_archive_is_named_where_there_are_no_classes(tmp_path):
    inputs = opened(tmp_path, "a.zip", {"a.zip": zipped({"images/1.jpg": b"", "labels.csv": ""})})
    for unlabelled in (True, False):
        list_labelled(inputs, tmp_path / "out", reporter := Reporter(quiet=True), unlabelled=unlabelled)
        assert reporter.warnings[-1].startswith(f"{inputs.images / 'labels.csv'} is not read")


def test_many_small_archives_share_one_allowance(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "FREE_BYTES", 5_000_000)
    files = {f"set/{n}.zip": zipped({"a/1.jpg": ZEROS}) for n in range(4)}
    assert listing_of(opened(tmp_path, "set/0.zip", files)).paths == ["a/1.jpg"]
    with pytest.raises(NoisylabError, match="unpacks to more than"):
        listing_of(opened(tmp_path, "set"))


def test_parquet_with_only_images_is_unlabelled(tmp_path):
    assert has_no_labels(opened(tmp_path, "a.parquet", {"a.parquet": table({"image": [jpeg(0), jpeg(1)]})}))


def test_shards_as_the_webdataset_library_writes_them(tmp_path):
    from webdataset import TarWriter

    (tmp_path / "data").mkdir()
    with TarWriter(str(tmp_path / "data/a.tar.gz")) as writer:
        for _, label, n in SAMPLES:
            writer.write({"__key__": f"part/{n:04}", "jpg": jpeg(n), "cls": int(number(label)), "json": {"width": n}})
    assert listing_of(opened(tmp_path, "a.tar.gz")).labels == [number(label) for _, label, _ in SAMPLES]


def test_a_list_of_classes_names_only_the_class_numbers_and_must_name_them_all(tmp_path):
    sample = {"0.jpg": b"", "0.cls": b"1", "0.json": b'{"label": "1"}'}
    assert listing_of(opened(tmp_path, "a.tar", {"a.tar": tarred(sample), "classes.txt": "7\n8\n"})).labels == ["1"]
    with pytest.raises(NoisylabError, match=r"class number 1, but the list of classes .* only 1 names"):
        listing_of(opened(tmp_path, "a.tar", {"classes.txt": "cat\n"}))


def test_a_class_number_of_minus_one_is_no_label(tmp_path):
    members = {"0.jpg": b"", "0.cls": b"1", "1.jpg": b"", "1.cls": b"-1"}
    listing = listing_of(opened(tmp_path, "a.tar", {"a.tar": tarred(members), "classes.txt": "cat\ndog\n"}))
    assert (listing.by_path, [path for path, _ in listing.rejected]) == ({"0.jpg": "dog"}, ["1.jpg"])


def test_an_unpacked_copy_that_lost_files_is_made_again(tmp_path):
    inputs = opened(tmp_path, "a.zip", {"a.zip": zipped(folders("{s}/{c}/{n}.jpg"))})
    (inputs.root / "train/cat/0.jpg").unlink()
    assert len(listing_of(opened(tmp_path, "a.zip")).paths) == len(SAMPLES)


def test_shards_that_are_all_missing_are_absent_so_that_the_lock_can_stand_in(tmp_path):
    with pytest.raises(AbsentError, match=r"s-0\.tar"):
        listing_of(opened(tmp_path, "s-{0..1}.tar"))


def test_a_published_dataset_may_have_a_name_that_is_not_utf8(tmp_path):
    data = zipped({"XXXX.txt": b"", "a/1.jpg": b"1"}).replace(b"XXXX", "说明".encode("gbk"))
    assert (archives.unpack(write(tmp_path / "a.zip", data), tmp_path / "cache") / "a/1.jpg").read_bytes() == b"1"


def test_shards_whose_keys_have_folders_follow_the_label_column(tmp_path):
    members = {}
    for _, label, n in SAMPLES:
        members |= {f"day{n // 4}/{n}.jpg": b"", f"day{n // 4}/{n}.json": json.dumps({"species": label}).encode()}
    inputs = opened(tmp_path, "a.tar", {"a.tar": tarred(members)}, label_column="species")
    assert listing_of(inputs).labels == [label for _, label, _ in SAMPLES]


def test_shards_whose_keys_lie_in_batches_are_labelled_by_their_text(tmp_path):
    members = {}
    for _, label, n in SAMPLES:
        members |= {f"part{n // 4}/{n}.jpg": b"", f"part{n // 4}/{n}.txt": label.encode()}
    assert listing_of(opened(tmp_path, "a.tar", {"a.tar": tarred(members)})).classes == ["cat", "dog"]


def test_a_list_in_a_tar_file_is_kept_beside_the_images_own_text_files(tmp_path):
    members = {"1.jpg": b"", "1.txt": b"a photo", "list.csv": b"path,label\n1.jpg,cat"}
    assert listing_of(opened(tmp_path, "a.tar", {"a.tar": tarred(members)}, "a.tar/list.csv")).labels == ["cat"]


def test_vectors_and_empty_columns_of_parquet_are_no_one_hot_classes(tmp_path):
    root = write(tmp_path / "photos/1.jpg", jpeg(1)).parent
    columns = {"path": ["1.jpg"], "cat": [1], "vector": [[0.5]], "thumbnail": [jpeg(1)], "notes": [None]}
    file = write(tmp_path / "a.parquet", table(columns | {"dog": [0]}))
    assert list(listed_rows(root, file, Reading()).one_hot) == ["cat", "dog"]
    with pytest.raises(NoisylabError, match="no 'label' column"):
        listed_rows(root, write(file, table(columns)), Reading())


def test_a_table_says_how_to_get_its_missing_decisions(tmp_path, reader):
    path = write(tmp_path / "a.zip", zipped(folders("{s}/{c}/{n}.jpg")))
    with pytest.raises(AbsentError, match=r"decisions\.csv, which does not exist.*audits/mine/report\.html"):
        reader("mine", path=path, decisions=tmp_path / "decisions.csv").content()
