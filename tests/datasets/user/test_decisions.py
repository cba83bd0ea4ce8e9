import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.datasets.user.decisions import Decision, read_decisions
from noisylab.errors import NoisylabError
from noisylab.utils.files import write_files
from noisylab.utils.spreadsheets import csv_text, path_cell, text_cell

CLASSES = ["007", "NA", "café", "=1+1", "'=2", "-1"]


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "d.csv").write_bytes(text.encode(encoding))
    return read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, encoding=encoding)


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
        ("a.png,keep,,2", "format 2"),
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
    assert read_decisions(root / "d.csv", root, []) == {name: Decision("drop")}
    assert (root / path_cell(name)).exists()
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in (path_cell(name), text_cell(name)))


def decide_on(tmp_path, text):
    (tmp_path / "d.csv").write_text(text)
    warnings = []
    return read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, {"a.png": "007"}, None, warnings.append), warnings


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
    decided = read_decisions(tmp_path / "d.csv", tmp_path, CLASSES, encoding="cp1251")
    assert decided == {"кот.png": Decision("relabel", "café")}


def test_a_file_of_an_earlier_release_keeps_its_meaning(tmp_path):
    """Those releases wrote a class such as `'=2` without a second apostrophe."""
    (tmp_path / "d.csv").write_text("path,decision,label,format\na,relabel,'=2,1\nb,relabel,'+ve,1\n")
    for classes in (["'=2", "+ve"], ["'=2", "=2", "+ve"]):
        decided = read_decisions(tmp_path / "d.csv", tmp_path, classes)
        assert [decision.label for decision in decided.values()] == ["'=2", "+ve"]


def test_a_class_is_spelt_as_in_a_label_list(tmp_path):
    (tmp_path / "d.csv").write_bytes("path,decision,label\na.png,Re-label,green\xa0 tea\n".encode())
    assert read_decisions(tmp_path / "d.csv", tmp_path, ["green tea"]) == {"a.png": Decision("relabel", "green tea")}
