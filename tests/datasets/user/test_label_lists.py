import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.datasets.fetch.locate import read_lines
from noisylab.datasets.user.label_lists import read_table
from noisylab.errors import NoisylabError

ROWS = [("a 1.jpg", "NA"), ("café.jpg", "007"), ("b,2.jpg", "crème; 5€")]
CLEAN = 'path,label\na 1.jpg,NA\ncafé.jpg,007\n"b,2.jpg",crème; 5€\n'
SEMICOLONS = 'path;label\na 1.jpg;NA\ncafé.jpg;007\nb,2.jpg;"crème; 5€"\n'
TABS = "path\tlabel\n" + "".join(f"{path}\t{label}\n" for path, label in ROWS)
FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": TABS,
    "Excel's delimiter line": "sep=;\n" + SEMICOLONS,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": '"Labels; of the 5" range,\n\nby path,\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "letter case": CLEAN.replace("path,label", " Path ,LABEL"),
    "other names": CLEAN.replace("path,label", "File name,class_name"),
    "spaces": 'path, label\n a 1.jpg , NA\xa0\ncafé.jpg, "007"\n"b,2.jpg", crème; 5€\n',
    "more columns": ",label,file,path,\n" + "".join(f'0,{label},x,"{path}",\n' for path, label in ROWS),
    "two lists joined": CLEAN.replace("café", "\ufeffpath,label\ncafé"),
    "comments": "# exported\n" + CLEAN + "# the end\n",
    "pasted from a chat": f"```csv\n{CLEAN}```\n",
    **{encoding: TABS.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-32")},
    **{encoding: f"\ufeff{TABS}".encode(encoding) for encoding in ("utf-16-be", "utf-32-be")},
}


def read(folder, data, columns=("path", "label"), **options):
    (folder / "list.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    return read_table(folder / "list.csv", columns, **options)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_rows(form, tmp_path):
    assert [(row.cells["path"], row.cells["label"]) for row in read(tmp_path, FORMS[form])] == ROWS


def test_line_numbers_and_optional_columns(tmp_path):
    text = 'Title\npath,decision,note\n\n a.jpg,keep,"two\nlines"\nb.jpg\n'
    assert read(tmp_path, text, ("path", "decision"), optional=("label",), verbatim=("path",)) == [
        (4, {"path": " a.jpg", "decision": "keep", "label": ""}),
        (6, {"path": "b.jpg", "decision": "", "label": ""}),
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        (b"\xef\xbb\xbf\r\n", "is empty"),
        ("a.jpg,cat\nb.jpg,dog\n", "no 'path' or 'label' column: line 1 holds 'a.jpg', 'cat'.*path,label"),
        ("Title\npath;kind\n", "no 'label' column: line 2 holds 'path', 'kind'"),
        ("path,label,Label\n", r"column 2 \('label'\) and column 3 \('Label'\)"),
        ("file,image,label\n", "could each be the path"),
        ("path,label\na.jpg,cat\nb,2.jpg,dog\n", "line 3, has more cells .* double quotes"),
        ('path,label\na.jpg,"cat\nb.jpg,dog\n', "line 2, has a double quote that is not closed"),
        ('path,label\n1.bmp,"bag\n2.bmp,bag\n3.bmp,bag"\n4.bmp,boot\n', "line 2, .* closed only on line 4"),
        ('id,label,note\n1,a,x\n2,a,"5 inch\n3,b,wide"\n', "line 3, .* closed only on line 4"),
        ("path,label\ra,thé\rb,th".encode() + b"\xe9\r", "line 3, is not UTF-8 text: 'b,th\ufffd'.*--encoding"),
        (CLEAN.encode("utf-16")[:-1], "line 4, is not utf-16-le text"),
        ("path,label\n".encode("utf-16-le"), "zero byte.*utf-16-le.*--encoding"),
        ('{"path": "a.jpg", "label": "x"}\n\n{"path": "b.jpg",}\n', "line 3, is not valid JSON"),
        (b"PAR1....", "damaged Parquet"),
        ("path,label\na.jpg,c\0t\n", "line 2 holds a zero byte"),
        (b"PK\x03\x04....", "workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_cause(data, message, tmp_path):
    with pytest.raises(NoisylabError, match=rf"list\.csv.*{message}"):
        read(tmp_path, data)


@given(
    st.lists(st.tuples(*[st.text("aé€ ,;\t|\"'\\\n#=0", max_size=8).map(lambda text: f"{text}x!")] * 2), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, delimiter, encoding, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("path", "label"), *rows])
    table = read(tmp_path_factory.getbasetemp(), text.getvalue().encode(encoding), verbatim=("path", "label"))
    assert [tuple(row.cells.values()) for row in table] == rows


LEGACY = {"cp1251": "ботинок", "shift_jis": "かばん表", "cp1250": "łódź", "gbk": "靴子", "cp1252": "crème"}


@given(
    st.lists(st.sampled_from([*LEGACY.values(), "5€", "½", "😀", "bag"]), min_size=1, max_size=40),
    st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]),
    st.sampled_from([None, *LEGACY]),
)
def test_a_byte_order_mark_settles_the_encoding(tmp_path_factory, labels, encoding, named):
    data = "".join(["\ufeffpath,label\n", *(f"a.jpg,{label}\n" for label in labels)]).encode(encoding)
    assert [row.cells["label"] for row in read(tmp_path_factory.getbasetemp(), data, encoding=named)] == labels


@pytest.mark.parametrize("encoding", LEGACY)
@pytest.mark.parametrize("count", [1, 2, 300])
def test_a_named_encoding_is_followed(encoding, count, tmp_path):
    data = ("path,label\n" + f"a.jpg,{LEGACY[encoding]}\n" * count).encode(encoding)
    assert {row.cells["label"] for row in read(tmp_path, data, encoding=encoding)} == {LEGACY[encoding]}


@pytest.mark.parametrize("encoding", LEGACY)
def test_an_encoding_is_never_guessed(encoding, tmp_path):
    data = f"path,label\r\na.jpg,bag\r\nb.jpg,{LEGACY[encoding]}\r\n".encode(encoding)
    with pytest.raises(NoisylabError, match=r"line 3, is not UTF-8 text: 'b\.jpg,.*--encoding .`encoding` in params"):
        read(tmp_path, data)


def test_a_named_encoding_that_does_not_fit_is_refused(tmp_path):
    with pytest.raises(NoisylabError, match=r"reads as UTF-8, but --encoding .* says cp1251"):
        read(tmp_path, CLEAN, encoding="cp1251")
    with pytest.raises(NoisylabError, match="line 2, is not cp1252 text"):
        read(tmp_path, b"path,label\na,\x81\n", encoding="cp1252")
    for name in ("russian", "hex"):
        with pytest.raises(NoisylabError, match=f"no encoding '{name}'"):
            read(tmp_path, b"path,label\n", encoding=name)
    assert read(tmp_path, TABS.encode("utf-16-be"), encoding="utf-16-be")[1].cells["path"] == "café.jpg"


def test_a_published_datasets_own_list_is_not_patched_up(tmp_path):
    (tmp_path / "words.txt").write_bytes("\ufeffthé\r\n\rcafé\n".encode())
    assert list(read_lines(tmp_path / "words.txt")) == [(1, "thé"), (3, "café")]
    (tmp_path / "words.txt").write_bytes(b"tea\nth\xe9\n")
    with pytest.raises(NoisylabError, match="line 2, is not UTF-8"):
        read_lines(tmp_path / "words.txt")
