"""The map of the features, and how typical a photo is."""

import numpy as np
import pytest
from browsing import each, press
from reviewing import count_shown, name_class, paths, rows
from scipy.spatial import KDTree

from noisylab.audit.review import feature_map
from noisylab.audit.review.feature_map import lay_out, stress_classes
from noisylab.audit.review.placing import typicality
from noisylab.features.embedding import unit

pytestmark = pytest.mark.slow

PLACE = """path => {
  const { left, top } = document.getElementById("points").getBoundingClientRect();
  const [x, y] = mapScale().placeOf(photos.find((photo) => photo.path === path));
  return [left + x, top + y];
}"""


def clusters(count, classes, spread):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=count)
    return unit(rng.normal(size=(classes, 32))[labels] + spread * rng.normal(size=(count, 32))).astype("f4"), labels


def agreement(places, labels):
    """For each point, the share of its five nearest that have its label."""
    return (labels[KDTree(places).query(places, 6)[1][:, 1:]] == labels[:, None]).mean(1)


@pytest.mark.parametrize("landmarks", [5000, 300])
def test_clusters_come_apart_and_always_in_the_same_way(monkeypatch, landmarks):
    monkeypatch.setattr(feature_map, "LANDMARKS", landmarks)
    vectors, labels = clusters(1500, 12, 0.7)
    places = lay_out(vectors)
    assert agreement(vectors[:, :2], labels).mean() < 0.5 and agreement(places, labels).mean() > 0.95
    assert np.array_equal(places, lay_out(vectors)) and (places.min(), places.max()) == (0, 1)


def test_a_misfiled_batch_lies_in_its_true_class_and_not_with_its_background():
    (shapes, true), grounds = clusters(900, 4, 0.7), np.random.default_rng(1).normal(size=(900, 16))
    vectors, given = unit(np.hstack([grounds, shapes])).astype("f4"), true.copy()
    given[batch := np.flatnonzero(true == 0)[:25]] = 1
    assert agreement(lay_out(vectors), true)[batch].mean() < 0.6
    assert agreement(lay_out(stress_classes(vectors, given)), true)[batch].mean() > 0.9


@pytest.mark.parametrize("count", [1, 2, 3, 40])
@pytest.mark.parametrize("value", [0, 0.5])
def test_few_or_equal_photos_get_places(count, value):
    places = lay_out(stress_classes(np.full((count, 4), value, "f4"), np.arange(count) % 2))
    assert places.shape == (count, 2) and ((places >= 0) & (places <= 1)).all()


def test_neither_a_photo_itself_nor_a_suspect_makes_it_typical():
    vectors = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [0, 1]], "f4")
    found = typicality(vectors, np.array([0, 0, 0, 0, 1]), np.array([True, True, True, False, True]))
    assert found == pytest.approx([0.5**0.5, 0.5**0.5, 0, 0.2**0.5, 0])


def test_a_region_is_drawn_and_its_misfiled_batch_relabelled(page, busy):
    page.goto(f"{busy.report.as_uri()}#view=map")
    batch = [f"red/wrong{number:02d}.png" for number in range(26)]
    places = np.array([page.evaluate(PLACE, path) for path in batch])
    (left, top), (right, bottom) = places.min(0) - 6, places.max(0) + 6
    page.mouse.move(left, top)
    page.mouse.down()
    for corner in ((right, top), (right, bottom), (left, bottom), (left, top + 7)):
        page.mouse.move(*corner, steps=3)
    page.mouse.up()
    inside = count_shown(page)
    assert each(page, "#legend .chip", "node.childNodes[1].data") == ["blue", "red"]
    assert sorted(paths(page)[:26]) == batch and inside > 40
    page.click("#zoom-in")
    assert np.ptp([page.evaluate(PLACE, path) for path in batch], axis=0)[0] > 2 * np.ptp(places, axis=0)[0]
    page.click("#legend >> text=red")
    page.click("text=Select all 26")
    page.click("#selection >> text=Relabel as…")
    name_class(page, "blue")
    assert rows(page) == [f"{path},relabel,blue,1" for path in batch]
    page.go_back()
    assert count_shown(page) == inside and each(page, "#legend .chip") == [f"blue{inside}"]


def test_a_point_shows_its_picture_and_the_keyboard_chooses_a_region(page, report):
    page.goto(f"{report}#view=map")
    page.mouse.move(*page.evaluate(PLACE, "red/a.png"))
    assert page.get_attribute("#preview img", "alt") == "red/a.png"
    page.focus("#plot")
    press(page, "+ " * 16 + "ArrowLeft ArrowRight Enter")
    assert count_shown(page) == 95


def test_a_tap_chooses_the_photos_around_it(phone, report):
    phone.goto(f"{report}#view=map")
    phone.touchscreen.tap(*phone.evaluate(PLACE, "red/a.png"))
    assert "red/a.png" in paths(phone) and count_shown(phone) < 40
