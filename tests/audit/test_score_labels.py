"""`score_labels`, on a user's own embeddings and probabilities."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax

from noisylab.audit.api import score_labels
from noisylab.errors import NoisylabError

NAMES = np.array(["cat", "NA", "007"])
TRUE = np.arange(300) % 3
GIVEN = np.where(np.arange(300) < 30, (TRUE + 1) % 3, TRUE)
EMBEDDINGS = np.eye(3, 20)[TRUE] + np.random.default_rng(0).normal(0, 0.12, (300, 20))
CHANCES = softmax(5 * EMBEDDINGS[:, :3], axis=1)


@pytest.mark.parametrize(
    "arguments",
    [
        {"embeddings": EMBEDDINGS},
        {"embeddings": torch.tensor(EMBEDDINGS, requires_grad=True)},
        {"embeddings": (1e4 * EMBEDDINGS + 5e4).tolist()},
        {"probabilities": CHANCES, "classes": NAMES},
        {"probabilities": pd.DataFrame(CHANCES, columns=NAMES)},
        {"probabilities": CHANCES[:, np.argsort(NAMES)]},
    ],
)
def test_the_wrong_labels_are_found_and_the_index_is_kept(arguments):
    labels = pd.Series(NAMES[GIVEN], index=[f"{number}.jpg" for number in range(300)])
    table = score_labels(labels, **arguments)
    assert list(table) == ["label", "suggested_label", "label_score", "label_issue", "judged", "label_certain"]
    assert not table["label_certain"].iloc[30:].any() and table.attrs["confused_classes"] == []
    assert list(table.index[table["label_issue"]]) == list(labels.index[:30])
    assert table["suggested_label"].tolist() == NAMES[TRUE].tolist()
    assert table.attrs["noise_interval"][0] <= 0.1 <= table.attrs["noise_interval"][1]


def test_numbers_name_the_columns_even_where_a_class_is_absent():
    chances = np.insert(CHANCES, 1, 0, axis=1)
    table = score_labels(torch.tensor([0, 2, 3])[GIVEN], probabilities=chances)
    assert table["suggested_label"].tolist() == np.array([0, 2, 3])[TRUE].tolist()


def test_an_image_may_be_of_a_class_that_has_no_label():
    chances = np.pad(CHANCES, [(0, 0), (0, 1)])
    chances[299] = 0.004, 0.003, 0.003, 0.99
    assert score_labels(GIVEN, probabilities=chances).iloc[299].tolist()[:4] == [2, 3, pytest.approx(0.09, 0.1), True]


def test_true_and_false_are_labels():
    chances = np.c_[CHANCES[:, 0], 1 - CHANCES[:, 0]]
    table, by_number = (
        score_labels(labels, probabilities=chances, classes=[0, 1]) for labels in (GIVEN > 0, GIVEN.clip(0, 1))
    )
    assert table["suggested_label"].tolist() == by_number["suggested_label"].tolist()
    assert (table["suggested_label"] != (TRUE > 0)).sum() <= 1


@pytest.mark.parametrize("form", [list, np.array, pd.DataFrame])
@pytest.mark.parametrize("values", [{"embeddings": EMBEDDINGS}, {"probabilities": CHANCES, "classes": NAMES}])
def test_votes_raise_or_lower_a_score(form, values):
    """Rows 297 to 299 are halfway between two classes, so only their votes can speak."""
    name, matrix = next(iter(values.items()))
    matrix, given = matrix.copy(), GIVEN.copy()
    matrix[297:], given[297:] = (matrix[30::3].mean(0) + matrix[32::3].mean(0)) / 2, 0
    matrix[297:, 1] += [1e-4, 2e-4, 3e-4]
    votes = [
        [NAMES[label], NAMES[true], NAMES[true] if row % 7 else None]
        for row, (label, true) in enumerate(zip(given, TRUE, strict=True))
    ]
    votes[297:] = [["cat", "cat", "cat"], ["cat", "a class of its own", None], ["cat", "007", "007"]]
    scores = score_labels(NAMES[given], **values | {name: matrix}, votes=form(votes))["label_score"]
    assert scores[297] > scores[298] > scores[299] and scores[297] > 0.9 > 0.5 > scores[299]


def test_equal_embeddings_do_not_vouch_for_each_other():
    rows = np.concatenate([np.arange(300), np.zeros(60, int)])
    assert score_labels(GIVEN[rows], embeddings=EMBEDDINGS[rows])["label_issue"][300:].all()


@pytest.mark.parametrize(
    ("labels", "arguments", "message"),
    [
        (GIVEN, {}, "either embeddings or probabilities"),
        (GIVEN, {"embeddings": EMBEDDINGS[1:]}, "a row for each of the 300 labels"),
        (GIVEN, {"embeddings": [["a"]] * 300}, "table of numbers"),
        (GIVEN, {"embeddings": np.where(TRUE[:, None] == 2, np.nan, EMBEDDINGS)}, "row 2 of embeddings"),
        (GIVEN, {"probabilities": np.log(CHANCES)}, "logits"),
        (np.eye(3)[GIVEN], {"probabilities": CHANCES}, "one label for each image"),
        ([None, *GIVEN[1:]], {"embeddings": EMBEDDINGS}, "row 0 is missing"),
        (NAMES[GIVEN], {"probabilities": CHANCES, "classes": ["cat", "NA", "7"]}, "no column for the labels '007'"),
        (np.sort(GIVEN), {"embeddings": EMBEDDINGS}, "rows are in the same order"),
        (GIVEN, {"embeddings": EMBEDDINGS, "votes": GIVEN}, "a list of labels, one from each annotator"),
        (GIVEN, {"embeddings": EMBEDDINGS, "votes": [["0", "1"]] * 300}, "no vote names a class.*'0'"),
        (GIVEN[:6], {"embeddings": EMBEDDINGS[:6]}, "at least 5 different images"),
    ],
)
def test_bad_input_is_named(labels, arguments, message):
    with pytest.raises(NoisylabError, match=message):
        score_labels(labels, **arguments)


def predictions(classes, each, margin=4.0, seed=0):
    true = np.arange(classes * each) % classes
    logits = np.random.default_rng(seed).normal(size=(len(true), classes)) + margin * np.eye(classes)[true]
    return true, softmax(3 * logits, axis=1)


@pytest.mark.parametrize("names", [np.arange(13), np.arange(13) * 5 - 10, np.arange(1, 14)])
@pytest.mark.parametrize("kind", [str, int, float])
def test_whole_numbers_name_the_columns_by_value(names, kind):
    true, chances = predictions(13, 30, margin=6)
    labels = names.astype(kind)[true]
    table = score_labels(labels.tolist(), probabilities=chances)
    assert table["suggested_label"].tolist() == labels.tolist() and not table["label_issue"].any()


def test_numbers_as_text_name_the_columns_even_where_a_class_is_absent():
    table = score_labels(np.array(["0", "2", "3"])[GIVEN], probabilities=np.insert(CHANCES, 1, 0, axis=1))
    assert table["suggested_label"].tolist() == np.array(["0", "2", "3"])[TRUE].tolist()


def test_columns_in_the_order_of_text_need_their_classes():
    true, chances = predictions(13, 30, margin=6)
    labels, order = true.astype(str), sorted(range(13), key=str)
    with pytest.raises(NoisylabError, match=r"another order fits far better: 100% .* against 15%.*`classes`"):
        score_labels(labels, probabilities=chances[:, order])
    assert not score_labels(labels, probabilities=chances[:, order], classes=map(str, order))["label_issue"].any()


def test_two_swapped_columns_among_many_are_named():
    true, chances = predictions(60, 20)
    classes = [*range(58), 59, 58]
    with pytest.raises(NoisylabError, match="'59' fits column 59 and not 58, '58' fits column 58 and not 59"):
        score_labels(true, probabilities=chances, classes=classes)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("classes", "each", "margin", "flipped"), [(4, 60, 4, 0.45), (100, 10, 1, 0), (2, 20, 2, 0.3)])
def test_heavy_noise_or_a_weak_classifier_is_not_taken_for_another_order(classes, each, margin, flipped, seed):
    true, chances = predictions(classes, each, margin, seed)
    labels = np.where(np.arange(len(true)) < flipped * len(true), (true + 1) % classes, true)
    try:
        assert len(score_labels(labels, probabilities=chances)) == len(labels)
    except NoisylabError as error:
        assert "hardly predict" in str(error)
