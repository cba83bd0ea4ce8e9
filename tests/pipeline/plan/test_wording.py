"""The keys that word a table."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy import METHODS

from noisylab.config.params import PRESETS, Params, TableParams
from noisylab.config.resolve import Resolver
from noisylab.errors import NoisylabError
from noisylab.noise.names import KINDS, Noise
from noisylab.pipeline.plan.cells import Expander
from noisylab.pipeline.plan.table_labels import noise_in_words, wording_of
from noisylab.results.layout import Wording

TABLE = {"datasets": ["fashion_sample"], "noises": ["clean", "0.4y"], "methods": ["ce", "gce"], "grid": {"lr": [0.001]}}


def wording(name="t", preset="demo", **keys):
    params = Params(preset=preset, tables={name: TABLE | keys if name == "t" else keys})
    resolver, written = Resolver(params, METHODS), params.tables[name]
    usual = resolver.preset.paper_tables().get(name, (TableParams(),))[0]
    table = usual.changed_by(written)
    return wording_of(resolver, name, table, Expander(resolver, name, table).cells())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("0.4y", "Sym. 40 %"),
        ("1y", "Sym. 100 %"),
        ("pair-0.455", "Pair 45.5 %"),
        ("instance-0.07+0.3x", "Inst. 7 % + Corrupted 30 %"),
        ("human-random1+0.3x", "Human (random1) + Corrupted 30 %"),
        ("open-0.2", "Open-set 20 %"),
        ("to_first-0.3+0.3x", "to_first 30 % + Corrupted 30 %"),
        ("my-kind2-0.3", "my-kind2 30 %"),
        ("unheard", "unheard"),
        ("clean", "Clean"),
    ],
)
def test_noises_in_words(name, words):
    assert noise_in_words(name) == words


RATES = st.integers(0, 1000).map(lambda number: number / 1000)


@given(st.lists(st.builds(Noise, st.sampled_from(KINDS), RATES, st.none(), RATES), min_size=2))
def test_different_noises_have_different_words(noises):
    names = {noise.name for noise in noises}
    assert len(set(map(noise_in_words, names))) == len(names)


def test_keys_may_be_spelt_in_any_way_and_own_text_wins():
    found = wording(
        noise_headers="words",
        caption="Two\n  lines\n",
        headers={"SYM-.40": 40, "Method": "Loss"},
        labels={"gce": "Ours", "lr = 1e-3": "slow", "ce.lr": "η"},
    )
    headers = {"clean": "Clean", "0.4y": "40", "method": "Loss"}
    assert found == Wording("Two lines", headers, {"gce": "Ours", "lr=0.001": "slow", "ce.lr": "η"})


def test_real_world_noise_is_not_called_clean():
    assert wording("table2", "paper", noise_headers="words").headers == {"clean": "No added noise"}


@pytest.mark.parametrize("preset", PRESETS)
def test_words_that_fit_one_preset_stop_no_other(preset):
    headers = {"webvision50": "WebVision", "fashion_sample": "Fashion", "clean": "Real", "instance-0.3": "Made"}
    assert wording("table2", preset, headers=headers).headers == headers
    assert wording("table3", preset, labels={"label_threshold=0.02": "usual"}).labels
    assert wording("t", preset, vary={"members": [1, "ensemble"]}, labels={"members=5": "five"}).labels


@pytest.mark.parametrize(
    ("keys", "parts"),
    [
        ({"headers": {"0.5y": "x"}}, ["tables.t.headers.0.5y:", "Did you mean '0.4y'"]),
        ({"headers": {"fashion": "x"}}, ["Did you mean 'fashion_sample'"]),
        ({"headers": {"0.4y": "x", "sym-0.4": "y"}}, ["headers.sym-0.4:", "'0.4y' names the same"]),
        ({"headers": {"gce": "x"}}, ["headers.gce:", "belongs under `labels`"]),
        ({"labels": {"0.4y": "x"}}, ["labels.0.4y:", "belongs under `headers`"]),
        ({"labels": {"gec": "x"}}, ["tables.t.labels.gec:", "Did you mean 'gce'"]),
        ({"labels": {"lr=0.002": "x"}}, ["Did you mean 'lr=0.001'"]),
    ],
)
def test_an_unknown_key_gets_a_suggestion(keys, parts):
    with pytest.raises(NoisylabError) as caught:
        wording(**keys)
    assert all(part in str(caught.value) for part in parts), caught.value


def test_words_change_the_rendering_and_no_run(plan_of):
    plain = plan_of("")
    worded = plan_of("tables: {table4: {banner: false, labels: {penalty=true: With}}}")
    assert [run.key for run in plain.runs(["table4"])] == [run.key for run in worded.runs(["table4"])]
    assert plain.render("table4", ["table4"]).key != worded.render("table4", ["table4"]).key
    assert worded.table("table4").modified == []
