"""A backbone in ONNX Runtime and in OpenVINO, as rivals for features.py.

OpenVINO takes part if it is installed. `pip install --no-deps openvino` leaves out its telemetry package.
"""

from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor, nn

from noisylab.features.precision import largest_weight

Network = Callable[[Tensor], Tensor]


def write_models(network: nn.Module, calibration: Tensor, folder: Path) -> dict[str, Path]:
    """The network in float32, and with its matrix products in int8. Dynamic int8 scales the inputs of each call anew,
    as noisylab does, and static int8 takes the scales from the `calibration` images."""
    from onnxruntime import quantization

    files = {name: folder / f"{name}.onnx" for name in ("float32", "dynamic int8", "static int8")}
    program = torch.onnx.export(network.eval(), (calibration[:1],), input_names=["images"], verbose=False)
    program.save(files["float32"])
    weighted = [node.name for node in program.model.graph if node.op_type == "MatMul" and node.inputs[1].const_value]
    shared = {"nodes_to_quantize": weighted, "per_channel": True, "reduce_range": largest_weight() < 127}
    quantization.quantize_dynamic(files["float32"], files["dynamic int8"], **shared)
    feed = ({"images": image[None].numpy()} for image in calibration)
    quantization.quantize_static(
        files["float32"],
        files["static int8"],
        SimpleNamespace(get_next=lambda: next(feed, None)),
        activation_type=quantization.QuantType.QUInt8,
        op_types_to_quantize=["MatMul"],
        extra_options={"OpTypesToExcludeOutputQuantization": ["MatMul"]},
        **shared,
    )
    return files


def one_by_one(run: Callable[[dict[str, np.ndarray]], np.ndarray]) -> Network:
    return lambda images: torch.cat([torch.tensor(run({"images": one[None].contiguous().numpy()})) for one in images])


def onnx_runtime(file: Path, threads: int) -> Network:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return one_by_one(lambda given: session.run(None, given)[0])


def openvino(file: Path, threads: int) -> Network:
    import openvino

    model = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": threads, "ENABLE_CPU_PINNING": False})
    return one_by_one(lambda given: model(given)[0])


def rivals(network: nn.Module, calibration: Tensor, folder: Path, threads: int) -> dict[str, Network]:
    runtimes = {"ONNX Runtime": onnx_runtime} | ({"OpenVINO": openvino} if find_spec("openvino") else {})
    files = write_models(network, calibration, folder)
    return {f"{name}, {kind}": load(file, threads) for name, load in runtimes.items() for kind, file in files.items()}
