"""A stored model as one ONNX file, with its preprocessing, class names and calibration inside."""

import json
import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper
from onnxscript.optimizer import remove_unused_nodes
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from noisylab import __version__
from noisylab.classifier import onnx_trial
from noisylab.classifier.calibration import FLOOR
from noisylab.classifier.model import HEAD_SCALE, Classifier
from noisylab.classifier.onnx_pixels import OPSET, preprocessing
from noisylab.errors import NoisylabError
from noisylab.features.pixels import resized
from noisylab.utils.streams import Fixed, fixed_generator

MAX_BYTES = 2_000_000_000
TOLERANCE = 0.02
"""In probability. Where Pillow rounds a level the other way, an answer moves by much less."""


class _Answers(nn.Module):
    """`Classifier.judge` for one image, in operations that ONNX has."""

    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, *pixels: Tensor) -> tuple[Tensor, ...]:
        classifier, card = self.classifier, self.classifier.card
        mean, std = (
            torch.tensor(values)[:, None, None] for values in (card.preprocessing.mean, card.preprocessing.std)
        )
        frozen, inputs = ((pixels[at] / 255 - mean) / std for at in (0, -1))
        features: Any = None
        if classifier.extractor is not None:
            features = classifier.extractor.unrounded(frozen)
            inputs = features if card.head_only else inputs
        if (embedding := classifier.embedding) is not None:
            balanced = self._balanced(features - torch.from_numpy(embedding.mean))
            inputs = HEAD_SCALE * functional.normalize(balanced @ torch.from_numpy(embedding.axes).float())
        chances = ((classifier.vote(inputs, features)[0] + FLOOR).log() / card.temperature).softmax(0)
        confidence, best = chances.max(0)
        if (reference := classifier.reference) is None or card.unknown_below is None:
            return best, confidence, chances
        nearness = functional.normalize(self._balanced(features)) @ torch.from_numpy(
            reference.vectors.T.astype(np.float32)
        )
        rank = torch.from_numpy(reference.ranks.clip(max=len(reference.vectors))).gather(0, best[None])[0]
        return best, confidence, chances, (nearness >= card.unknown_below).sum() < rank

    def _balanced(self, features: Tensor) -> Tensor:
        return torch.cat([functional.normalize(block) for block in features.split(self.classifier.card.widths, 1)], 1)


def onnx_bytes(classifier: Classifier) -> bytes:
    """It is tried in ONNX Runtime before it is given out."""
    card = classifier.card
    if (size := sum(tensor.nbytes for tensor in classifier.state_dict().values())) > MAX_BYTES:
        raise NoisylabError(f"the model has {size:,} bytes, and the limit for one ONNX file is {MAX_BYTES:,}.")
    trial = resized(fixed_generator(Fixed.TRIAL_INPUT).integers(256, size=(6, 8, 3), dtype=np.uint8), 320, 240)
    prepared = classifier.prepare(Image.fromarray(trial))
    steps = {f"pixels{number}": own for number, own in enumerate(card.steps())}
    network = _traced(classifier, prepared, list(steps))
    used = {name: steps[name] for name in (value.name for value in network.graph.input)}
    before = preprocessing(card.preprocessing.shrink_to, used, network.ir_version)
    model = onnx.compose.merge_models(before, network, [(name, name) for name in used], producer_name="noisylab")
    _name_classes(model.graph, card.classes)
    remove_unused_nodes(model)  # ONNX Runtime would warn of each.
    model.producer_version = __version__
    _remove_notes(model)
    helper.set_model_props(
        model, {"classes": json.dumps(card.classes), "noisylab": card.model_dump_json(exclude_none=True)}
    )
    content: bytes = model.SerializeToString()
    try:
        found = onnx_trial.probabilities(content, trial)
    except onnx_trial.TrialError as error:
        raise NoisylabError(f"ONNX Runtime cannot run {card.backbone}, so nothing is written: {error}") from error
    if not (gap := np.abs(found - classifier.judge([prepared], torch.device("cpu"))[0][0]).max()) <= TOLERANCE:
        raise NoisylabError(
            f"the ONNX version of {card.backbone} gives probabilities that differ from the model's by {gap:.2f},"
            " so nothing is written."
        )
    return content


def _traced(classifier: Classifier, prepared: tuple[np.ndarray, ...], names: list[str]) -> onnx.ModelProto:
    examples = tuple(torch.tensor(pixels).permute(2, 0, 1)[None].float().contiguous() for pixels in prepared)
    outputs = ["class_number", "confidence", "probabilities"] + ["unknown"] * (classifier.reference is not None)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            program = torch.onnx.export(
                _Answers(classifier).eval(),
                examples,
                input_names=names,
                output_names=outputs,
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).partition("\n")[0]
        raise NoisylabError(f"PyTorch cannot write {classifier.card.backbone} as ONNX: {reason}") from error
    assert program is not None
    return program.model_proto


def _remove_notes(message: Any) -> None:
    """PyTorch notes stack traces, with the paths of this machine. Subgraphs and functions hold such notes too."""
    for field in message.DESCRIPTOR.fields:
        if field.name in ("metadata_props", "doc_string"):
            message.ClearField(field.name)
        elif field.message_type is not None:
            value = getattr(message, field.name)
            for part in value if not hasattr(value, "DESCRIPTOR") else [value] * message.HasField(field.name):
                _remove_notes(part)


def _name_classes(graph: onnx.GraphProto, classes: list[str]) -> None:
    """Puts `label` in the place of the first output."""
    names = [name.encode() for name in classes]
    graph.initializer.add(name="classes", data_type=TensorProto.STRING, dims=[len(names)], string_data=names)
    graph.node.append(helper.make_node("Gather", ["classes", graph.output[0].name], ["label"]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info("label", TensorProto.STRING, []))
