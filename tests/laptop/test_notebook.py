"""What a notebook shows of the results of `noisylab.api`, and of its functions."""

import base64
import inspect
import io
import re
import shutil
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from noisylab import api
from noisylab.audit.api import PhotoOptions
from noisylab.errors import NoisylabError

RED, BLUE = '<i>"red" & $x$', "blue"
WRONG = f"{RED}/<script>.png"


class Shown(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.rows, self.pictures, self.tags, self.texts = [], {}, set(), []
        self.feed(result._repr_html_())
        assert self.tags.isdisjoint({"i", "script"})

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.rows += [[]] * (tag == "tr")
        if tag == "img":
            data = base64.b64decode(dict(attributes)["src"].removeprefix("data:image/jpeg;base64,"))
            self.pictures[dict(attributes)["alt"]] = np.asarray(Image.open(io.BytesIO(data)))

    def handle_data(self, text):
        (self.rows[-1] if self.lasttag in ("td", "th") else self.texts).append(text)


@pytest.fixture(scope="module")
def done(tmp_path_factory, tiny, kit):
    folder = tmp_path_factory.mktemp("notebook")
    photos = kit.fill(folder / "photos", {(RED, "red"): 20, BLUE: 20})
    kit.draw("blue", 100).save(photos / WRONG)
    shutil.copy(photos / BLUE / "00.png", photos / BLUE / "00 again.png")
    (photos / BLUE / "<i>.png").touch()
    return SimpleNamespace(folder=folder, photos=photos, audit=api.audit(photos, folder / "audit", **tiny))


def test_an_audit_and_a_cleaned_set_show_as_tables(done):
    rows = Shown(done.audit).rows
    assert all(row in rows for row in (["Images", "42"], ["Suspect labels", "1"], ["Files not used", "1"]))
    assert any(row[:2] == [WRONG, RED] and row[2].startswith("looks like blue") for row in rows)
    rows = Shown(api.clean(done.folder / "audit", done.folder / "clean.csv", keep_suspects=True, quiet=True)).rows
    assert ["Kept", "41"] in rows and ["blue/<i>.png", "the file is empty"] in rows


def test_a_training_an_evaluation_and_predictions_show_as_tables(done, tiny):
    trained = api.train(done.photos, model := done.folder / "model", **tiny)
    rows = Shown(trained).rows
    assert ["Trained on", str(trained.images["train"])] in rows
    assert [RED, *(f"{own[RED]:.1f} %" for own in trained.recall.values())] in rows
    rows = Shown(api.evaluate(model, done.photos, cache=tiny["cache"], quiet=True)).rows
    assert rows[1][1].startswith("97.6 % (") and rows[-1][:3] == [WRONG, RED, BLUE]
    shown = Shown(api.predict(model, done.photos, quiet=True))
    assert "Predictions (the first 20 of 42)" in shown.texts and shown.rows[1][:2] == [f"{RED}/00.png", RED]


def test_an_audit_shows_its_suspects_as_pictures(done, kit):
    shown = Shown(done.audit.show("labels"))
    assert list(shown.pictures) == [WRONG] and f"labelled {RED}" in shown.texts
    assert np.abs(shown.pictures[WRONG] - np.asarray(kit.draw("blue", 100), int)).mean() < 5
    assert list(Shown(done.audit.show("duplicates")).pictures) == ["blue/00 again.png", "blue/00.png"]
    assert Shown(done.audit.show("labels", label=BLUE)).texts == ["Suspect labels: 0 of 0"]
    with pytest.raises(NoisylabError, match="Did you mean 'labels'"):
        done.audit.show("lables")


def test_a_picture_that_has_gone_is_named(done, tmp_path):
    (done.photos / WRONG).rename(tmp_path / "aside")
    try:
        assert f"{WRONG} cannot be shown: the file does not exist" in Shown(done.audit.show()).texts
    finally:
        (tmp_path / "aside").rename(done.photos / WRONG)


@pytest.mark.parametrize("function", [one for one in map(vars(api).get, api.__all__) if inspect.isfunction(one)])
def test_a_docstring_gives_every_argument_the_result_and_an_example(function):
    arguments, _, example = re.split(r"\n(?:Args|Returns|Example):\n", inspect.getdoc(function))[1:]
    expected = set(inspect.signature(function).parameters)
    if function is api.audit:
        expected = expected - {"shared"} | set(PhotoOptions.__annotations__)
    assert set(re.findall(r"^    \**(\w+):", arguments, re.MULTILINE)) == expected
    assert f"{function.__name__}(" in example
