"""Inputs in which something else could pass for the classes: further columns, batch folders, boxes or captions."""

import pytest
from listings import listed, photos
from miniatures import write

from noisylab.audit.inputs import Inputs
from noisylab.audit.photos import has_no_labels, list_labelled
from noisylab.datasets.source import Reading
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError
from noisylab.utils.progress import Reporter

FILES = [f"{n}.jpg" for n in range(24)]
NAMES = ["cat", "hot dog", "fox"] * 8
SPLITS = ["test" if n % 4 == 0 else "train" for n in range(24)]


def lines(pattern, header=""):
    values = (
        {"n": n, "name": NAMES[n], "word": NAMES[n][-3:], "c": n % 3, "kind": n % 3 // 2, "s": SPLITS[n], "f": n % 2}
        for n in range(24)
    )
    return header + "".join(pattern.format(**one) + "\n" for one in values)


@pytest.mark.parametrize(
    ("pattern", "header", "label"),
    [
        ("{n}.jpg {name} {s}", "", "{name}"),
        ("{n}.jpg   {s}  {name}", "", "{name}"),
        ("{n}.jpg {name} {s}", "path label\n", "{name}"),
        ('"{n}.jpg" "{name}" {s}', "", "{name}"),
        ("{s} {n}.jpg {word}", "", "{word}"),
        ("10{n} {n}.jpg {word} {s}", "", "{word}"),
        ("{n}.jpg {f} {word} {s}", "file width class split\n", "{word}"),
        ("{n} {c} {kind} 1 {s}", "#Some notes\n# more\n", "{c}"),
        ("{n} {c} {f} {s}", "#Image CLASS-ID SIZE SPLIT ID\n#ID: 1:3 Class ids\n", "{c}"),
        ("{n}.jpg {c} {f} {s}", "# image label size split\n", "{c}"),
        ("{n}.jpg {name} {c} {s}", "", "{name}"),
        ("{n}.jpg {c} {name} {s}", "", "{name}"),
        ("{n}.jpg {name} 201{kind} {s}", "", "{name} 201{kind}"),
        ("{n}.jpg grade {c} {s}", "", "grade {c}"),
        ("{n}.jpg {word} 1{c} {s}", "", "{word} 1{c}"),
    ],
)
def test_spaces_separate_the_columns_but_not_the_words_of_a_name(pattern, header, label, tmp_path):
    listing = listed(tmp_path, lines(pattern, header), FILES)
    assert listing.by_path == dict(zip(FILES, lines(label).splitlines(), strict=True))
    assert (listing.splits, listing.rejected) == (dict(zip(FILES, SPLITS, strict=True)), [])


@pytest.mark.parametrize("rest", ["{f}", "0.{n}", "P{f}", "{f} 4 5{n} 60", "{n}"])
def test_spaced_columns_that_could_each_be_the_label_are_chosen_by_number(rest, tmp_path):
    text = lines("{n}.jpg {name} " + rest)
    if rest != "{n}":  # Row numbers are no rival.
        with pytest.raises(NoisylabError, match=r"line 1 holds '0\.jpg', 'cat', 'P?0.*--label-column"):
            listed(tmp_path, text, FILES)
    assert listed(tmp_path, text, FILES, label_column="2").by_path == dict(zip(FILES, NAMES, strict=True))


def test_a_mistyped_split_costs_only_its_row(tmp_path):
    listing = listed(tmp_path, lines("{n}.jpg {name} {s}").replace("train", "trian", 1), FILES)
    assert (listing.classes, [path for path, _ in listing.rejected]) == (["cat", "fox", "hot dog"], ["1.jpg"])


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ("n0{c} {f} 2 30 40", "'n00 0 2 30 40' holds a box"),
        ('"[{c}, 0.5, 0.5, 0.2, 0.2]"', "holds a box"),
        ("{{'name': '{word}'}}", "is a record"),
        ("masks/{c}.png", "'masks/0.png' is the name of a file"),
        ("2024-01-0{c}T10:00:00Z", "is a time"),
        ("{name} {s}", "'cat test' ends with the name of a split"),
        ("0.{n}5", "'0.05' holds a measurement"),
        ("{word} (0.{n}5)", "holds a measurement or a score"),
        ("{word}:{f}:2:30:40", "holds a box"),
        ("1.0 " * 200 + "{word}", "holds a box"),
        ("a photo of {name} number {n}", "24 classes of 24 images, nearly one for each, such as 'a photo of"),
    ],
)
def test_labels_that_are_no_classes_stop_and_one_is_shown(label, message, tmp_path):
    with pytest.raises(NoisylabError, match=f"{message}.*--label-column"):
        listed(tmp_path, lines("{n}.jpg," + label, "path,label\n"), FILES)


def test_a_folder_for_each_image_stops_unless_the_images_are_only_scored(tmp_path):
    photos(tmp_path, *(f"patient{n}/scan.jpg" for n in range(24)))
    with pytest.raises(NoisylabError, match=r"nearly one for each, such as 'patient\d+'"):
        list_images(tmp_path)
    assert len(list_images(tmp_path, is_test=True).classes) == 24


@pytest.mark.parametrize(
    "labels",
    [
        [f"species {n // 2}" for n in range(24)],
        ["common"] * 12 + [f"rare {n}" for n in range(12)],
        ["0.5", "1.5", "<not sure>", "Boeing 747 400"] * 6,
        ["label", "no_label"] * 12,
    ],
    ids=["two of each", "a long tail", "odd names", "bottles"],
)
def test_honest_classes_pass(labels, tmp_path):
    text = "path,label\n" + "".join(f"{path},{label}\n" for path, label in zip(FILES, labels, strict=True))
    assert listed(tmp_path, text, FILES).by_path == dict(zip(FILES, labels, strict=True))


@pytest.mark.parametrize(
    ("above", "folder"),
    [("", "no_label"), ("", "_unlabeled"), ("train/", "train/Unlabelled"), ("labeled/", "unlabeled")],
)
def test_a_folder_of_unlabelled_images_is_no_class(above, folder, tmp_path):
    root = photos(tmp_path / "photos", f"{above}cat/1.jpg", f"{above}dog/1.jpg", f"{folder}/1.jpg")
    labelled = list_labelled(Inputs(root), tmp_path / "out", Reporter(quiet=True))
    assert (labelled.classes, labelled.rejected) == (["cat", "dog"], [(f"{folder}/1.jpg", "it has no label")])


def test_unlabelled_test_images_still_count_against_leaks(tmp_path):
    listing = list_images(photos(tmp_path, "train/a/1.jpg", "test/a/1.jpg", "test/no_label/1.jpg"))
    assert listing.unlabelled == {"test/no_label/1.jpg": "test"}


def beside(root, lists, pattern, label="{name}", header="file_name,label\n"):
    """The 24 images in each of the folders `lists`, with a metadata.csv there."""
    for folder in lists:
        photos(root / folder, *lines(pattern).splitlines())
        write(root / folder / "metadata.csv", lines(f"{pattern},{label}", header))
    return root


@pytest.mark.parametrize(
    ("lists", "pattern"),
    [
        (["train", "test"], "batch{f}/{n}.jpg"),
        (["data/train", "data/test"], "camera {f}/day {c}/{n}.jpg"),
        (["."], "site_{f}/{n}.jpg"),
        (["."], "batch{c}/{n}.jpg"),
        (["."], "{n}.jpg"),
        (["."], "{s}/{n}.jpg"),
        (["north", "south"], "{n}.jpg"),
    ],
)
def test_the_lists_beside_the_images_give_the_classes(lists, pattern, tmp_path):
    listing = list_images(beside(tmp_path, lists, pattern))
    assert [NAMES[int(path.rpartition("/")[2][:-4])] for path in listing.paths] == listing.labels
    assert (len(listing.paths), listing.warnings) == (24 * len(lists), [])
    assert {path for path, role in listing.splits.items() if role == "test"} == {
        path for path in listing.paths if "test/" in path
    }
    assert not has_no_labels(Inputs(tmp_path))


@pytest.mark.parametrize(
    ("label", "header"),
    [("{name}", "file_name,label\n"), ("{c}", "file_name,label\n"), ("photo {n}", "file_name,text\n")],
)
def test_class_folders_stay_the_classes_beside_a_list_that_adds_nothing(label, header, tmp_path):
    beside(tmp_path, ["."], "{name}/{n}.jpg", label, header)
    (tmp_path / "cat/0.jpg").rename(tmp_path / "fox/0.jpg")
    listing = list_images(tmp_path)
    assert (len(listing.paths), listing.by_path["fox/0.jpg"]) == (24, "fox")


def test_folders_that_match_the_classes_of_a_list_one_to_one_keep_their_names(tmp_path):
    assert list_images(beside(tmp_path, ["."], "n0{c}/{n}.jpg")).classes == ["n00", "n01", "n02"]


def test_batches_are_never_classes_beside_a_list_whose_label_column_is_unclear(tmp_path):
    beside(tmp_path, ["train", "test"], "batch{f}/{n}.jpg", header="file_name,breed\n")
    with pytest.raises(NoisylabError, match=r"no 'label' column.*'breed'.*--label-column"):
        list_images(tmp_path)
    assert list_images(tmp_path, None, Reading(label_column="breed")).classes == ["cat", "fox", "hot dog"]


def test_a_run_first_says_how_it_understood_the_data(tmp_path, capsys):
    root, file = (
        photos(tmp_path / "photos", *FILES),
        write(tmp_path / "a.csv", lines("{n},{word},{s}", "id,class,set\n")),
    )
    list_labelled(Inputs(root, file), tmp_path / "out", Reporter())
    assert capsys.readouterr().err.splitlines() == [
        "The labels come from the column 'class' of a.csv (with the paths in the column 'id').",
        "Found 24 labelled images in 3 classes: 'cat' 8, 'dog' 8, 'fox' 8.",
        "The splits follow a column of a.csv: 18 train, 6 test.",
    ]


@pytest.mark.parametrize(("folder", "label", "other"), [("{name}", "{name}", "fox"), ("{name}", "{c}", "2")])
def test_class_folders_and_a_list_that_contradicts_them_stop(folder, label, other, tmp_path):
    file = beside(tmp_path, ["."], folder + "/{n}.jpg", label) / "metadata.csv"
    header, _, *rows = file.read_text().splitlines()
    write(file, "\n".join([header, f"cat/0.jpg,{other}", *rows]))
    with pytest.raises(NoisylabError, match=rf"disagree on 1 of 24 images.*'cat/0\.jpg'.*'{other}'.*--labels"):
        list_images(tmp_path)
    assert list_images(tmp_path, file).by_path["cat/0.jpg"] == other


def test_codes_with_a_dot_are_classes_and_repeated_scores_are_not(tmp_path):
    codes = {f"{n}.jpg": f"{1 + n % 4}.{1 + n % 28 // 4}" for n in range(84)}
    text = "path,label\n" + "".join(f"{path},{code}\n" for path, code in codes.items())
    assert listed(tmp_path, text, codes).by_path == codes
    with pytest.raises(NoisylabError, match="holds a measurement or a score"):
        listed(tmp_path, "path,label\n" + "".join(f"{n}.jpg,0.{11 + n % 28}\n" for n in range(84)), codes)


@pytest.mark.parametrize("gap", ["", "NA", "nan", "-", "-1", "-1.0"])
@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("path,rater1,rater2,rater3,rater4,rater5\n", "{n}.jpg,{c},GAP,GAP,{c}.0,GAP"),
        ("path,rater,label\n", "{n}.jpg,a,GAP\n{n}.jpg,b,GAP\n{n}.jpg,c,{c}.0"),
    ],
)
def test_missing_votes_are_no_class(header, pattern, gap, tmp_path):
    listing = listed(tmp_path, lines(pattern.replace("GAP", gap), header), FILES)
    assert listing.by_path == {f"{n}.jpg": str(n % 3) for n in range(24)}
    assert not listing.rejected and not listing.warnings


def test_a_vote_of_minus_one_may_be_a_class(tmp_path):
    text = "path,rater1,rater2\n0.jpg,-1,-1\n1.jpg,1,1\n"
    assert listed(tmp_path, text, FILES).labels == ["-1", "1"]
    assert listed(tmp_path, "path,label,rater1,rater2\n0.jpg,NA,NA,NA\n", FILES).votes["0.jpg"][1].label == "NA"
    with pytest.raises(NoisylabError, match="-1 could be a class or a missing vote"):
        listed(tmp_path, text + "2.jpg,0,0\n", FILES)


def test_votes_with_spaces_between_them_are_no_class(tmp_path):
    listing = listed(tmp_path, lines("{n}.jpg,{word} cat {word}", "path,votes\n"), FILES)
    assert listing.by_path == {f"{n}.jpg": NAMES[n][-3:] for n in range(24)}


def class_columns(votes, form="{}"):
    rows = (",".join(form.format(votes * (n % 3 == column)) for column in range(3)) for n in range(24))
    return "path,cat,hot dog,fox\n" + "".join(f"{n}.jpg,{row}\n" for n, row in enumerate(rows))


@pytest.mark.parametrize("form", ["{:.1f}", "{:.18e}"])
@pytest.mark.parametrize("votes", [1, 4])
def test_the_columns_of_classes_may_hold_floats(votes, form, tmp_path):
    assert listed(tmp_path, class_columns(votes, form), FILES).by_path == dict(zip(FILES, NAMES, strict=True))


@pytest.mark.parametrize("votes", [1, 4])
def test_one_stray_cell_does_not_erase_a_class(votes, tmp_path):
    with pytest.raises(NoisylabError, match="line 3, has 'n/a' under 'cat'"):
        listed(tmp_path, class_columns(votes).replace("\n1.jpg,0", "\n1.jpg,n/a"), FILES)
    listing = listed(tmp_path, class_columns(1).replace("\n0.jpg,1", "\n0.jpg,2"), FILES)
    assert listing.by_path == dict(zip(FILES, NAMES, strict=True))


def test_labels_with_a_percentage_are_no_classes(tmp_path):
    with pytest.raises(NoisylabError, match="holds a measurement or a score"):
        listed(tmp_path, lines("{n}.jpg,{name} ({n}%)", "path,label\n"), FILES)


def test_a_list_of_any_name_is_not_passed_over_in_silence(tmp_path):
    def folder(name, subfolder):
        root = photos(tmp_path / name, *lines(subfolder + "/{n}.jpg").splitlines())
        write(root / "labels.csv", lines(subfolder + "/{n}.jpg,{name}", "path,label\n"))
        return root

    with pytest.raises(NoisylabError, match=r"'batch0', 'batch1' do not look like classes, and .*labels\.csv gives"):
        list_images(folder("batches", "batch{f}"))
    assert "labels.csv is not read" in list_images(folder("sites", "site{f}")).warnings[0]
    assert not list_images(folder("classes", "{name}")).warnings
