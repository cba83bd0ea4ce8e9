"""Registering a method enrols it here."""

import dataclasses
import math

import numpy as np
import pytest
import torch
from toy import CPU, METHODS, SIDE, images_of, toy_data, trainer_for

from noisylab.training.diagnostics import Truth
from noisylab.training.feeds import Preparation, ResidentFeed
from noisylab.training.streaming import StreamingFeed

VARIANTS = [(name, {}) for name in METHODS] + [("confidence_lm", {"ensemble": kind}) for kind in ("dropout", "batch")]
every_method = pytest.mark.parametrize("name", METHODS)


def assert_finishes(trainer):
    assert trainer.run()
    summary, scores = trainer.results()
    assert summary["status"] == "done", summary["warnings"]
    assert all(math.isfinite(epoch["loss"]) for epoch in trainer.progress.history)
    assert np.isfinite(scores["label_confidence"]).all()
    return summary


def assert_same_weights(first, second):
    torch.testing.assert_close(first.weights(), second.weights(), rtol=0, atol=0, equal_nan=True)


@every_method
def test_learns_an_easy_task(name):
    summary = assert_finishes(trainer_for(name, toy_data(96, rate=0.1, augment="none"), epochs=8))
    assert summary["test"]["test"]["last"] >= 70


@pytest.mark.parametrize(("name", "settings"), VARIANTS)
def test_a_run_resumed_after_every_epoch_equals_a_whole_one(name, settings, tmp_path):
    whole = trainer_for(name, settings=settings)
    whole.run()
    while not (sliced := trainer_for(name, settings=settings)).run(tmp_path / "checkpoint", stop=lambda: True):
        pass
    assert sliced.progress.history == whole.progress.history
    assert_same_weights(sliced, whole)
    reopened = trainer_for(name, settings=settings)
    assert reopened.run(tmp_path / "checkpoint")
    assert reopened.results()[0] == whole.results()[0]


@every_method
def test_a_last_batch_of_one_and_a_class_without_samples(name):
    assert_finishes(trainer_for(name, toy_data(33, classes=4, present=3), widths=(4, 4, 4)))


@every_method
def test_identical_images_and_so_equal_losses(name):
    images, labels = np.full((32, SIDE, SIDE, 3), 128, np.uint8), np.zeros(32, int)
    train = ResidentFeed(images, labels, Preparation((0.5,) * 3, (0.3,) * 3, SIDE), CPU)
    assert_finishes(trainer_for(name, dataclasses.replace(toy_data(32), train=train)))


@every_method
def test_labels_that_are_nearly_all_wrong(name):
    assert_finishes(trainer_for(name, toy_data(rate=0.94)))


@every_method
def test_streamed_balanced_epochs_with_unknown_noise_and_no_validation(name):
    labels = np.arange(40) % 4
    images = images_of(labels, np.random.default_rng(1), side=12)
    train = StreamingFeed(images.__getitem__, labels, Preparation((0.3,) * 3, (0.3,) * 3, SIDE, "resized_crop"), CPU)
    data = dataclasses.replace(toy_data(), train=train, truth=Truth(), validation=None)
    summary = assert_finishes(trainer_for(name, data, epoch_samples=32))
    assert summary["test"]["test"]["selected"] is None


@every_method
def test_neither_test_labels_nor_the_truth_change_training(name):
    plain = trainer_for(name)
    data = toy_data()
    test = data.tests["test"]
    test.labels.copy_(test.labels.roll(1))
    if not METHODS[name].privileged(METHODS[name].Settings()):
        data = dataclasses.replace(data, truth=Truth())
    blind = trainer_for(name, data)
    assert assert_finishes(blind)["selected_epoch"] == assert_finishes(plain)["selected_epoch"]
    assert_same_weights(blind, plain)
