"""Several annotators for one image."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from listings import listed

from noisylab.datasets.user.votes import Vote, elect
from noisylab.errors import NoisylabError

CAST = {"1.jpg": "cat cat dog", "2.jpg": "dog dog dog", "3.jpg": "dog cat cat", "4.jpg": "dog dog cat"}
WINNERS = {"1.jpg": "cat", "2.jpg": "dog", "3.jpg": "cat", "4.jpg": "dog"}


def long(header, pattern, cast=CAST):
    votes = ((path, *vote) for path, own in cast.items() for vote in zip("abc", own.split(), strict=False))
    return "\n".join([header, *(pattern.format(*vote) for vote in votes)])


def wide(header, separator=","):
    return "\n".join([header, *(f"{path},{separator.join(own.split())}" for path, own in CAST.items())])


FORMS = {
    "a row for each vote": long("image,annotator,label", "{},{},{}"),
    "a crowd platform's names": long("WorkerId;Answer;image_url", "{1};{2};{0}"),
    "unsigned rows": long("path,label", "{0},{2}"),
    "a column for each annotator": wide("file,Rater A,Rater B,Rater C"),
    "numbered labels": wide("file,label1,label2,label3"),
    "votes in one cell": wide("file,votes", "|"),
    "a JSON list": json.dumps([{"file": path, "labels": own.split()} for path, own in CAST.items()]),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_majority_gives_the_label_and_every_vote_is_kept(form, tmp_path):
    listing = listed(tmp_path, FORMS[form], CAST)
    assert (listing.by_path, listing.rejected, listing.warnings) == (WINNERS, [], [])
    assert {path: " ".join(vote.label for vote in own) for path, own in listing.votes.items()} == CAST
    assert "There are 12 votes for 4 images, and they disagree on 3." in listing.summary


def test_each_annotators_agreement_is_reported(tmp_path):
    listing = listed(tmp_path, FORMS["a row for each vote"], CAST)
    assert listing.agreements == [("c", 4, 2), ("a", 4, 3), ("b", 4, 4)]
    assert listing.summary[-1].endswith("'c' 50% of 4, 'a' 75% of 4, 'b' 100% of 4.")


def test_a_tie_goes_to_the_better_annotator_but_is_not_scored(tmp_path):
    rows = long("image,annotator,label,split", "{},{},{},train")
    rows += "\n5.jpg,c,cat,train\n5.jpg,b,dog,train\n6.jpg,c,cat,test\n6.jpg,b,dog,test\n7.jpg,a,cat,test"
    listing = listed(tmp_path, rows, [*CAST, "5.jpg", "6.jpg", "7.jpg"])
    assert listing.by_path == WINNERS | {"5.jpg": "dog", "7.jpg": "cat"}
    assert listing.rejected == [("6.jpg", "its votes are tied, so it has no label for the test set")]
    assert listing.unlabelled == {"6.jpg": "test"} and "tied for 1 images" in listing.warnings[0]


def test_an_annotator_has_one_vote(tmp_path):
    rows = "image,annotator,label\n" + "1.jpg,a,dog\n" * 3 + "1.jpg,b,cat\n1.jpg,c,cat\n2.jpg,a,cat\n2.jpg,a,dog\n"
    listing = listed(tmp_path, rows, ["1.jpg", "2.jpg"])
    assert listing.votes == {"1.jpg": [("a", "dog"), ("b", "cat"), ("c", "cat")]}
    assert "two labels" in dict(listing.rejected)["2.jpg"]


def test_a_label_column_stands_and_the_votes_beside_it_are_evidence(tmp_path):
    listing = listed(tmp_path, "path,label,rater1,rater2\n1.jpg,dog,cat,cat\n2.jpg,cat,cat,\n", ["1.jpg", "2.jpg"])
    assert (listing.labels, len(listing.votes["1.jpg"])) == (["dog", "cat"], 2)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        (long("path,label,xmin", "{0},{2},5"), {"2.jpg": "dog"}),
        ("path,label,user\n1.jpg,cat,ann\n2.jpg,dog,bob\n", {"1.jpg": "cat", "2.jpg": "dog"}),
        ("path,label,label2,label3\n1.jpg,cat,dog,\n2.jpg,dog,cat,dog2\n", {"1.jpg": "cat", "2.jpg": "dog"}),
    ],
    ids=["boxes", "one row each", "further labels"],
)
def test_what_only_looks_like_votes(text, labels, tmp_path):
    listing = listed(tmp_path, text, CAST)
    assert (listing.by_path, listing.votes) == (labels, {})


@given(st.lists(st.lists(st.sampled_from("xyz"), min_size=1, max_size=5), min_size=1, max_size=8))
def test_the_winner_has_the_most_votes_in_any_order_of_rows(images):
    votes = {str(path): [Vote(str(at), label) for at, label in enumerate(own)] for path, own in enumerate(images)}
    labels, tied = elect(votes)
    assert (labels, tied) == elect({path: own[::-1] for path, own in reversed(votes.items())})
    for path, own in enumerate(images):
        counts = list(Counter(own).values())
        assert own.count(labels[str(path)]) == max(counts)
        assert (str(path) in tied) == (counts.count(max(counts)) > 1)


def test_lots_favour_no_class():
    labels = elect({str(path): [Vote("a", "cat"), Vote("b", "dog")] for path in range(1000)})[0]
    assert 450 < list(labels.values()).count("cat") < 550


def test_a_name_typed_in_two_ways_is_one_annotator_and_such_a_label_gets_a_warning(tmp_path):
    text = FORMS["a row for each vote"].replace(",a,", ",A,", 1).replace("c,dog", "c,Dog", 1)
    listing = listed(tmp_path, text, CAST)
    assert [one.images for one in listing.agreements] == [4, 4, 4]
    assert listing.warnings == ["The labels 'Dog', 'dog' look alike but count as different."]


def test_a_count_for_each_class(tmp_path):
    text = "path,width,cat,dog,fox\n1.jpg,96,2,1,0\n2.jpg,96,0,3,0\n3.jpg,96,2,0,1\n4.jpg,96,1,2,0\n"
    listing = listed(tmp_path, text, CAST)
    assert (listing.by_path, listing.votes["3.jpg"]) == (WINNERS, [("", "cat"), ("", "cat"), ("", "fox")])
    with pytest.raises(NoisylabError, match="no 'label' column"):  # These count objects, and not votes.
        listed(tmp_path, "path,cars,dogs\n1.jpg,0,1\n2.jpg,9,0\n3.jpg,0,1\n4.jpg,2,2\n", CAST)


@pytest.mark.parametrize(
    ("detail", "names"), [("confidence", ("cat", "dog")), ("sure", ("cat", "dog")), ("confidence", ("4", "5"))]
)
def test_what_else_is_recorded_of_each_annotator_is_no_vote(detail, names, tmp_path):
    header = ",".join(["file", *(f"rater{n}_{detail},rater{n}" for n in range(3))])
    rows = [",".join([path, *(f"5,{vote}" for vote in own.split())]) for path, own in CAST.items()]
    listing = listed(tmp_path, "\n".join([header, *rows]).replace("cat", names[0]).replace("dog", names[1]), CAST)
    assert listing.by_path == {path: names[label == "dog"] for path, label in WINNERS.items()}
    assert sorted(one.annotator for one in listing.agreements) == ["rater0", "rater1", "rater2"]
