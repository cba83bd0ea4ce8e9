import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.datasets.label_lists import read_table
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
    **{encoding: TABS.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "Windows-1252": SEMICOLONS.encode("cp1252"),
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
        ("path,label\na,é\n".encode() + "b,é\n".encode("cp1252"), "line 2 is UTF-8 and line 3 is not"),
        (b"path,label\na,\x81\n", "line 2, is not valid"),
        (CLEAN.encode("utf-16")[:-1], "line 4, is not valid utf-16"),
        ("path,label\na.jpg,c\0t\n", "line 2 holds a zero byte"),
        (b"PK\x03\x04....", "workbook"),
    ],
)
def test_what_is_ambiguous_or_broken_names_the_cause(data, message, tmp_path):
    with pytest.raises(NoisylabError, match=rf"list\.csv.*{message}"):
        read(tmp_path, data)


@given(
    st.lists(st.tuples(*[st.text("aé€ ,;\t|\"'\\\n#=0", max_size=8).map(lambda text: f"{text}x")] * 2), max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(tmp_path_factory, rows, delimiter, encoding, quoting):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows([("path", "label"), *rows])
    table = read(tmp_path_factory.getbasetemp(), text.getvalue().encode(encoding), verbatim=("path", "label"))
    assert [tuple(row.cells.values()) for row in table] == rows
