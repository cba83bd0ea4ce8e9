from miniatures import write

from noisylab.audit.inputs import Inputs
from noisylab.audit.train.samples import read_lists
from noisylab.utils.progress import Reporter


def test_no_row_of_a_test_list_is_trained_on(tmp_path):
    for path in ("a/1.jpg", "a/2.jpg", "a/3.jpg", "a/4.jpg", "b/1.jpg"):
        write(tmp_path / "photos" / path, b"")
    file = write(tmp_path / "test.csv", "path,label,split\na/1.jpg,a,test\na/2.jpg,,test\na/3.jpg,a,val\n")
    inputs = Inputs(tmp_path / "photos", None, None, None, None, None, None)
    labelled, test = read_lists(inputs, file, tmp_path / "model", Reporter(True))
    assert test == {"a/1.jpg": "a"}
    assert labelled.listing.splits == {"a/3.jpg": "validation", "a/4.jpg": "train", "b/1.jpg": "train"}
