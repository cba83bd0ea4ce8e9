import re
import subprocess
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from noisylab.errors import NoisylabError
from noisylab.noise.labels import KINDS
from noisylab.noise.names import HUMAN_SETS, Noise, parse_noise


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("clean", "clean"),
        ("sym-0.40", "0.4y"),
        ("0.3x+0.4y", "0.4y+0.3x"),
        (" .2Y + 0.30x ", "0.2y+0.3x"),
        ("0y+0.0x", "clean"),
        ("pair-0+0.3x", "0.3x"),
        ("pair-4e-1", "pair-0.4"),
        ("1e-7x", "0.0000001x"),
        ("1.0x", "1x"),
        ("0.3x+human-worst", "human-worst+0.3x"),
    ],
)
def test_spellings_of_one_noise_are_equal(text, name):
    assert parse_noise(text).name == name
    assert parse_noise(text) == parse_noise(name)


def test_parts_of_a_joint_noise():
    noise = parse_noise("randmat-0.4+0.3x")
    assert noise == Noise("randmat", 0.4, None, 0.3)
    assert (noise.label_name, noise.image_name) == ("randmat-0.4", "0.3x")
    assert (parse_noise("0.3x").label_name, parse_noise("0.4y").image_name) == ("clean", "clean")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1.5y", "between 0 and 1. Did you mean '0.15y'?"),
        ("-0.3x", "Did you mean '0.3x'?"),
        ("pair-40", "Did you mean 'pair-0.4'?"),
        ("piar-0.4", "Did you mean 'pair-0.4'?"),
        ("pair0.45", "Did you mean 'pair-0.45'?"),
        ("pair", "Did you mean 'pair-0.4'?"),
        ("0.2y+0.3z", "unknown noise '0.2y+0.3z'"),
        ("claen", "Did you mean 'clean'?"),
        ("human-worse", "Did you mean 'human-worst'?"),
        ("asym-0.2", "'randmat-0.2' for the dense random matrix of Cheng et al., or 'classmap-0.2'"),
        ("0.2y+pair-0.4", "more than one label noise"),
        ("0.2x+0.3x", "more than one image noise"),
        ("1e999y", "between 0 and 1"),
        ("pair-nan", "unknown noise"),
        ("0.3x+", "unknown noise"),
        ("", "The choices are"),
    ],
)
def test_bad_names_say_what_to_write(text, expected):
    with pytest.raises(NoisylabError, match=re.escape(expected)):
        parse_noise(text)


rates = st.floats(0, 1, exclude_min=True)
noises = st.one_of(
    st.builds(Noise, st.sampled_from(KINDS), rates, st.none(), st.just(0.0) | rates),
    st.builds(Noise, st.just("human"), st.just(0.0), st.sampled_from(HUMAN_SETS), st.just(0.0) | rates),
)


@given(noises)
def test_a_name_gives_its_noise_back(noise):
    assert parse_noise(noise.name) == noise


@given(
    st.lists(st.sampled_from(["pair", "-", "+", "0.4", "9", ".", "e", "x", "y", "human", "/", " ", "٣"])).map("".join)
)
def test_any_text_is_refused_or_gives_a_name_fit_for_a_path(text):
    with suppress(NoisylabError):
        assert re.fullmatch(r"[a-z0-9.+-]+", parse_noise(text).name)


def test_names_need_no_numpy():
    code = "import sys, noisylab.noise.names; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
