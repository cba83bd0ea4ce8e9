"""The feature extractor against the usual script, `transformers` in float32, on the same cores.

    python benchmarks/features.py [--runtimes] [--cifar100 PATH --accuracy N]

Each goes from 32 px images to class tokens, resizing included. They take turns, and the numbers are medians. The usual
script gets the best of its batch sizes. --runtimes adds ONNX Runtime and OpenVINO. One thread is timed by the CPU time
that it uses, and several by the clock. With --accuracy, N training images of CIFAR-100 are embedded in float32 and in
the default precision, and a linear head is cross-validated on each.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import runtimes
import torch
from torch import Tensor
from torch.nn import functional

from noisylab.datasets.published import cifar
from noisylab.datasets.source import Location
from noisylab.features.backbone import normalise
from noisylab.features.extractor import Extractor
from noisylab.features.pixels import square
from noisylab.models.backbones import hub, pretrained
from noisylab.pipeline.jobs.hardware import usable_cores
from noisylab.pipeline.jobs.process import prepare_process

CPU, FOLDS = torch.device("cpu"), 5
Embed = Callable[[list[np.ndarray]], Tensor]


def in_batches(network: Callable[[Tensor], Tensor], about: pretrained.Description, size: int) -> Embed:
    @torch.inference_mode()
    def embed(images: list[np.ndarray]) -> Tensor:
        batches = ([square(one, about.size) for one in images[at : at + size]] for at in range(0, len(images), size))
        return torch.cat([network(normalise(batch, about.mean, about.std, CPU)) for batch in batches]).float()

    return embed


def contenders(folder: Path, scratch: Path, threads: int, calibration: list[np.ndarray]) -> dict[str, Embed]:
    from transformers import AutoModel

    about, tensors = hub.convert(folder, str(folder))
    pretrained.write_weights(tensors, weights := scratch / "weights.safetensors", about)
    usual = AutoModel.from_pretrained(folder).eval()
    made = {
        f"transformers, batch {size}": in_batches(lambda batch: usual(batch).last_hidden_state[:, 0], about, size)
        for size in (4, 32)
    }
    if calibration:
        batch = normalise([square(one, about.size) for one in calibration], about.mean, about.std, CPU).contiguous()
        network = pretrained.backbone(about.architecture, weights, 0, about.size)
        for name, rival in runtimes.rivals(network, batch, scratch, threads).items():
            made[name] = in_batches(rival, about, 16)
    for asked in ("float32", "bfloat16", "int8"):
        network = pretrained.backbone(about.architecture, weights, 0, about.size)
        extractor = Extractor(network, str(folder), about.size, stages=False).speed_up(asked, CPU, threads)
        made[extractor.precision] = in_batches(extractor, about, 16 * threads)
    return made


def compare_speed(embedders: dict[str, Embed], images: list[np.ndarray], rounds: int, threads: int) -> None:
    clock = time.process_time if threads == 1 else time.perf_counter
    seconds, features = {name: list[float]() for name in embedders}, {}
    for embed in embedders.values():
        embed(images[:4])
    for _ in range(rounds):
        for name, embed in embedders.items():
            started = clock()
            features[name] = embed(images)
            seconds[name].append(clock() - started)
    rates = {name: len(images) / np.median(times) for name, times in seconds.items()}
    usual = max((name for name in rates if name.startswith("transformers")), key=rates.__getitem__)
    for name, rate in rates.items():
        cosine = functional.cosine_similarity(features[name], features[usual]).mean()
        print(f"{name:28} {rate:6.1f} images a second  {rate / rates[usual]:.2f}x the usual  cosine {cosine:.4f}")


def fit_head(features: Tensor, labels: Tensor, classes: int) -> Callable[[Tensor], Tensor]:
    """Logistic regression with an L2 penalty. It has one optimum, so two fits differ only by their features."""
    weights = torch.zeros(features.shape[1], classes, requires_grad=True)
    optimizer = torch.optim.LBFGS([weights], max_iter=200, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        (value := functional.cross_entropy(features @ weights, labels) + 0.005 * weights.square().sum()).backward()
        return value

    optimizer.step(loss)
    return partial(torch.matmul, other=weights.detach())


def held_out_scores(features: Tensor, labels: Tensor) -> dict[str, Tensor]:
    """In percent, for each image. The probability shows a small loss with far fewer images than the accuracy does."""
    features, classes = (features - features.mean(0)) / features.std(0), int(labels.max()) + 1
    fold, logits = torch.arange(len(labels)) % FOLDS, torch.zeros(len(labels), classes)
    for held in (fold == number for number in range(FOLDS)):
        logits[held] = fit_head(features[~held], labels[~held], classes)(features[held])
    return {
        "accuracy": 100.0 * (logits.argmax(1) == labels),
        "probability of the true class": 100 * logits.softmax(1)[torch.arange(len(labels)), labels],
    }


def compare_accuracy(embedders: dict[str, Embed], images: list[np.ndarray], labels: Tensor) -> None:
    fastest = list(embedders)[-1]
    exact, fast = (held_out_scores(embedders[name](images), labels) for name in ("float32", fastest))
    for name in exact:
        gains = fast[name] - exact[name]
        gain, margin = gains.mean(), 1.96 * gains.std() / len(labels) ** 0.5
        print(
            f"{name} on {len(labels)} images: float32 {exact[name].mean():.2f} %, {fastest} {fast[name].mean():.2f} %;"
            f" difference {gain:+.2f} [{gain - margin:+.2f}, {gain + margin:+.2f}]"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--backbone", default="facebook/dinov2-small", help="a ViT's repository or folder")
    parser.add_argument("--cifar100", type=Path, help="a copy of CIFAR-100, in place of random images")
    parser.add_argument("--runtimes", action="store_true", help="add ONNX Runtime and OpenVINO")
    parser.add_argument("--accuracy", type=int, default=0, metavar="N")
    parser.add_argument("--images", type=int, default=64, help="in each turn")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--threads", type=int, default=usable_cores())
    arguments = parser.parse_args()
    if arguments.accuracy and not arguments.cifar100:
        parser.error("--accuracy needs --cifar100")
    prepare_process(arguments.threads)  # The usual script gains by a job's settings of the allocator too.
    torch.set_num_threads(arguments.threads)
    folder = Path(arguments.backbone)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = folder if folder.is_dir() else hub.download(arguments.backbone, "--backbone")
        images = list(np.random.default_rng(0).integers(256, size=(arguments.images, 32, 32, 3), dtype=np.uint8))
        if arguments.cifar100:
            train = cifar.read("cifar100", Location({"path": arguments.cifar100}, scratch, scratch)).splits["train"]
            images = [train.image(row) for row in range(max(arguments.images, arguments.accuracy))]
        embedders = contenders(folder, scratch, arguments.threads, images[:16] if arguments.runtimes else [])
        if arguments.rounds:
            compare_speed(embedders, images[: arguments.images], arguments.rounds, arguments.threads)
        if count := arguments.accuracy:
            compare_accuracy(embedders, images[:count], torch.tensor(train.labels[:count], dtype=torch.int64))


if __name__ == "__main__":
    main()
