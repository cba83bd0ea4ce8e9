import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.datasets.user.decisions import Decision, Decisions, read_decisions
from noisylab.errors import NoisylabError
from noisylab.utils.files import write_files
from noisylab.utils.spreadsheets import csv_text, path_cell, text_cell

CLASSES = ["007", "NA", "café", "=1+1", "'=2", "-1"]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "d.csv").write_bytes(text.encode(encoding))
    return read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, encoding=encoding).photos


@pytest.mark.parametrize(("delimiter", "encoding"), [(",", "utf-8-sig"), (";", "cp1252"), ("\t", "utf-16")])
def test_as_a_spreadsheet_saves_it(delimiter, encoding, tmp_path):
    text = (
        "My review\r\n\r\nPath,Decision,Label,Format\r\na\\1.png,Relabel,café,1.0\r\n,,,\r\na/2.png, KEEP ,NA,1\r\n"
        "a/3.png,,NA,\r\na/4.png,drop\r\na/4.png,drop\r\na/5.png,relabel,007,1\r\nTotal,,,5\r\n"
    )
    assert read(tmp_path, text.replace(",", delimiter), encoding) == {
        "a/1.png": Decision("relabel", "café"),
        "a/2.png": Decision("keep"),
        "a/4.png": Decision("drop"),
        "a/5.png": Decision("relabel", "007"),
    }


@pytest.mark.parametrize(
    ("cell", "label"), [("'=1+1", "=1+1"), ("=1+1", "=1+1"), ("'=2", "'=2"), ("-1", "-1"), ("cafe\u0301", "café")]
)
def test_labels_come_back_with_or_without_their_guard(cell, label, tmp_path):
    assert read(tmp_path, f"path,decision,label\na.png,relabel,{cell}\n") == {"a.png": Decision("relabel", label)}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a.png,kep,,", "line 2: 'kep' is not a decision. Did you mean 'keep'"),
        ("a.png,relabel,,", "needs the new class"),
        ("a.png,relabel,cafe,", "no class 'cafe'. Did you mean 'café'"),
        ("a.png,relabel,7,", "there is '007'. A spreadsheet"),
        (",drop,,", "has no path"),
        ("a.png,keep,,\n./a.png,drop,,", "line 3 and line 2 decide differently"),
        ("a.png,keep,,3", "format 3"),
    ],
)
def test_what_is_unclear_is_refused(rows, message, tmp_path):
    with pytest.raises(NoisylabError, match=message):
        read(tmp_path, f"path,decision,label,format\n{rows}\n")


@given(name=st.text("=+-@'\" \t\r\n,;\\#é.a1", min_size=1, max_size=6))
def test_any_file_name_survives_and_is_no_formula(name, tmp_path_factory):
    root, name = tmp_path_factory.mktemp("names"), f"{name}.png"
    (root / name).touch()
    write_files(root, {"d.csv": csv_text(("path", "decision"), [(path_cell(name), "drop")])})
    assert read_decisions(root / "d.csv", root, []).photos == {name: Decision("drop")}
    assert (root / path_cell(name)).exists()
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in (path_cell(name), text_cell(name)))


def decide_on(tmp_path, text):
    (tmp_path / "d.csv").write_text(text)
    warnings = []
    decided = read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, {"a.png": "007"}, None, warnings.append)
    return decided.photos, warnings


def test_relabel_in_the_audits_own_table_takes_the_suggestion_unless_a_label_was_typed(tmp_path):
    header = "path,label,suggested_label,decision\n"
    decided, [warning] = decide_on(tmp_path, header + "a.png,007,NA,relabel")
    assert decided == {"a.png": Decision("relabel", "NA")} and "line 2" in warning
    assert decide_on(tmp_path, header + "a.png,café,NA,relabel") == ({"a.png": Decision("relabel", "café")}, [])
    assert decide_on(tmp_path, header + "a.png,7,NA,keep") == ({"a.png": Decision("keep")}, [])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.png,007,007,relabel", "changes nothing.*Type the new class"),
        ("a.png,007,,relabel", "changes nothing"),
        ("a.png,NA,NA,keep", "'keep' leaves 'a.png' labelled '007'.*write 'relabel'"),
    ],
)
def test_a_decision_at_odds_with_its_label_names_the_line(row, message, tmp_path):
    with pytest.raises(NoisylabError, match=f"line 2: .*{message}"):
        decide_on(tmp_path, f"path,label,suggested_label,decision\n{row}")


def test_the_pages_file_still_opens_after_its_labels_were_taken_over(tmp_path):
    decided, [warning] = decide_on(tmp_path, "path,decision,label,format\na.png,relabel,007,1\n")
    assert decided == {"a.png": Decision("relabel", "007")} and "changes nothing" in warning


def test_the_pages_file_is_utf8_whatever_the_label_list_is(tmp_path):
    (tmp_path / "d.csv").write_bytes("path,decision,label,format\nкот.png,relabel,café,1\n".encode())
    decided = read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, encoding="cp1251").photos
    assert decided == {"кот.png": Decision("relabel", "café")}


def test_a_file_of_an_earlier_release_keeps_its_meaning(tmp_path):
    """Those releases wrote a class such as `'=2` without a second apostrophe."""
    (tmp_path / "d.csv").write_text("path,decision,label,format\na,relabel,'=2,1\nb,relabel,'+ve,1\n")
    for classes in (["'=2", "+ve"], ["'=2", "=2", "+ve"]):
        decided = read_decisions(tmp_path / "d.csv", tmp_path, classes)
        assert [decision.label for decision in decided.photos.values()] == ["'=2", "+ve"]


def test_a_class_is_spelt_as_in_a_label_list(tmp_path):
    (tmp_path / "d.csv").write_bytes("path,decision,label\na.png,Re-label,green\xa0 tea\n".encode())
    assert read_decisions(tmp_path / "d.csv", tmp_path, ["green tea"]).photos == {
        "a.png": Decision("relabel", "green tea")
    }


def on_classes(tmp_path, rows, header="path,decision,label,class,format"):
    (tmp_path / "d.csv").write_text(f"{header}\n{rows}\n", encoding="utf-8")
    warnings, given = [], {"a.png": "cat", "b.png": "dog"}
    return read_decisions(tmp_path / "d.csv", tmp_path, ["cat", "dog", "fox"], given, None, warnings.append), warnings


@pytest.mark.parametrize(
    ("rows", "renames"),
    [
        ("cat/,Rename, big  cat ", {"cat": "big cat"}),
        (",rename,گربه\u200cها,cat", {"cat": "گربه\u200cها"}),
        (",merge,pet,dog\n,rename,pet,cat", {"cat": "pet", "dog": "pet"}),
        (",merge,cat,dog\n,rename,pet,cat", {"cat": "pet", "dog": "pet"}),
        (",merge,dog,cat\n,merge,fox,dog\n,merge,fox,dog", {"cat": "fox", "dog": "fox"}),
        (",merge,fox,dog\n,rename,dog,cat", {"cat": "dog", "dog": "fox"}),
        (",rename,cat,cat\n,add,dog", {}),
    ],
)
def test_classes_as_a_person_types_them(rows, renames, tmp_path):
    assert on_classes(tmp_path, rows) == (Decisions(renames=renames), [])


def test_a_row_on_an_image_may_use_the_new_names(tmp_path):
    decided, _ = on_classes(tmp_path, "b.png,relabel,pet\na.png,keep,pet\n,rename,pet,cat\n,add,ant")
    assert decided.apply({"a.png": "cat", "b.png": "dog"}) == ({"a.png": "pet", "b.png": "pet"}, [])
    assert decided.classes(["cat", "dog", "fox"]) == ["ant", "dog", "fox", "pet"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (",merge,dgo,cat", "no class 'dgo' to merge into. Did you mean 'dog'"),
        (",rename,pet,cta", "no class 'cta'. Did you mean 'cat'"),
        (",rename,pet,cat\nb.png,relabel,pett", "line 3: there is no class 'pett'. Did you mean 'pet'.*'add'"),
        (",rename,dog,cat", "class 'dog' already.*write 'merge'"),
        (",rename,pet,cat\n,rename,pet,dog", "line 3: there is a class 'pet' already"),
        (",rename,pet,cat\n,merge,dog,cat", "line 3 and line 2 decide differently on 'cat'"),
        (",merge,dog,cat\n,merge,cat,dog", "merged into itself"),
        (",merge,cat,cat", "merged into itself"),
        (",rename,,cat", "needs a class's name"),
        (",rename,pet,", "needs the class's present name"),
        (",add,a\x07b", "cannot be printed"),
    ],
)
def test_an_unclear_row_on_a_class_is_refused(rows, message, tmp_path):
    with pytest.raises(NoisylabError, match=message):
        on_classes(tmp_path, rows)


def test_a_new_name_that_looks_like_an_old_one_brings_a_warning(tmp_path):
    assert "'Dog', 'dog' look alike" in on_classes(tmp_path, ",rename,Dog,cat")[1][0]


def test_the_pages_renames_still_open_after_they_were_taken_over(tmp_path):
    decided, [warning] = on_classes(tmp_path, ",rename,cat,kat,2\nb.png,relabel,kat,,1")
    assert decided == Decisions({"b.png": Decision("relabel", "cat")}) and "already has the new names" in warning


def test_a_word_that_settles_nothing_is_named(tmp_path):
    rows = "a.png,relabel,dog,kepe, No \nb.png,,,,no"
    decided, warnings = on_classes(tmp_path, rows, "path,decision,label,damage,duplicate")
    assert decided.photos == {"a.png": Decision("relabel", "dog", duplicate="no")}
    assert ["'damage' is ignored" in warnings[0], "line 3" in warnings[1]] == [True, True]


def test_a_column_named_class_still_gives_the_new_label(tmp_path):
    decided, _ = on_classes(tmp_path, "a.png,relabel,dog", "path,decision,class")
    assert decided == Decisions({"a.png": Decision("relabel", "dog")})
