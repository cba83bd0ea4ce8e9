from types import SimpleNamespace

import pytest

from noisylab.utils import progress
from noisylab.utils.text import duration


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0, "0 s"), (0.2, "1 s"), (89, "89 s"), (90, "1.5 min"), (599, "10 min"), (5399, "90 min"), (5400, "1.5 h")],
)
def test_duration(seconds, text):
    assert duration(seconds) == text


def test_the_time_left_follows_a_download_that_starts_over(capsys, monkeypatch):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 1, 2, 12]).__next__))
    with progress.show_progress(progress.plain_console(), "a.zip", 1000, in_bytes=True) as update:
        for done in (900, 100, 200):
            update(done)
    assert capsys.readouterr().err == "a.zip: 200 of 1,000 bytes, 80 s left\n"
