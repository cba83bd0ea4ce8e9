import tracemalloc

import faiss
import numpy as np
import pytest

from noisylab.features import neighbours
from noisylab.features.embedding import unit
from noisylab.features.neighbours import nearest
from noisylab.features.ood_score import Reference, outlier_limit, ranks_for, sample_rows


def scattered(count, width=16):
    return unit(np.random.default_rng(0).normal(size=(count, width))).astype(np.float32)


@pytest.mark.parametrize("count", [2, 4, 700])
def test_a_small_search_is_exact(count):
    vectors = scattered(count)
    products = vectors @ vectors.T - 3 * np.eye(count)
    assert nearest(vectors, 5).rows.tolist() == np.argsort(-products)[:, : min(5, count - 1)].tolist()


def test_a_large_search_finds_near_twins_across_its_cells(monkeypatch):
    monkeypatch.setattr(neighbours, "CELL", 100)
    originals = scattered(3000)
    twins = unit(originals[:500] + 0.03 * np.random.default_rng(1).normal(size=(500, 16))).astype(np.float32)
    assert (nearest(np.vstack([originals, twins]), 3).rows[3000:, 0] == np.arange(500)).mean() > 0.99


def test_a_large_search_is_repeatable_and_gives_true_similarities(monkeypatch):
    monkeypatch.setattr(neighbours, "CELL", 20)
    vectors = scattered(2000, width=7)
    found, products = nearest(vectors, 5), vectors @ vectors.T - 3 * np.eye(2000)
    np.testing.assert_allclose(found.similarity, np.take_along_axis(products, found.rows, 1), atol=1e-5)
    assert (found.rows == np.argsort(-products)[:, :5]).mean() > 0.99
    assert found.rows.tolist() == nearest(vectors, 5).rows.tolist()


def test_a_vector_that_meets_too_few_others_has_no_false_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "CELL", 2)
    monkeypatch.setattr(neighbours, "PROBES", 2)
    found = nearest(scattered(60), 30)
    assert np.isneginf(found.similarity).any() and (found.rows >= 0).all()
    for row, (rows, similarity) in enumerate(zip(*found, strict=True)):
        met = rows[np.isfinite(similarity)].tolist()
        assert row not in met and len(set(met)) == len(met)


def test_work_and_memory_grow_as_the_count_does(monkeypatch):
    def cost(count):
        products, add = [], faiss.ResultHeap.add_result_subset
        with monkeypatch.context() as patch:
            patch.setattr(
                faiss.ResultHeap, "add_result_subset", lambda *some: products.append(some[2].size) or add(*some)
            )
            tracemalloc.start()
            nearest(scattered(count), 5)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return np.array([sum(products), peak])

    monkeypatch.setattr(neighbours, "CELL", 50)
    assert (cost(16_000) / cost(4000) < 4.5).all()


def test_a_group_of_strangers_does_not_vouch_for_itself_and_a_rare_class_is_no_stranger():
    rng, kinds = np.random.default_rng(0), np.repeat(np.arange(4), [300, 300, 12, 25])
    vectors = unit(np.eye(32)[kinds] + 0.08 * rng.normal(size=(len(kinds), 32))).astype(np.float32)
    labels = np.where(kinds == 3, np.arange(len(kinds)) % 2, kinds)
    rows = sample_rows(labels)
    reference = Reference(vectors[rows], ranks_for(labels[rows], 3))
    familiarity = reference.familiarity(vectors, labels, np.isin(range(len(labels)), rows))
    assert (familiarity < outlier_limit(familiarity)).tolist() == (kinds == 3).tolist()


@pytest.mark.parametrize(("usual", "strangers"), [((0.19, 0.48), (0.09, 0.16)), ((0.5, 0.8), (0.1, 0.2))])
def test_strangers_stand_out_among_varied_classes_as_among_like_ones(usual, strangers):
    familiarity = np.concatenate([np.linspace(*usual, 970), np.linspace(*strangers, 30)])
    assert np.flatnonzero(familiarity < outlier_limit(familiarity)).tolist() == list(range(970, 1000))
