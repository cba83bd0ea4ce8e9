"""A model's preprocessing as an ONNX graph, from a picture of any size. It resizes and rounds as Pillow does."""

from collections.abc import Mapping, Sequence

import onnx

from noisylab.classifier.steps import Step
from noisylab.features.pixels import LONGEST
from noisylab.training.data.streaming import CENTRE_SHARE

OPSET = 18
"""The first that resizes with antialiasing."""


class _Graph:
    """Writes ONNX's text form. Pixels are floats of shape (1, C, H, W), and a size is two floats."""

    def __init__(self) -> None:
        self.lines: list[str] = []

    def op(self, name: str, *inputs: str) -> str:
        self.lines.append(f"step{len(self.lines)} = {name}({', '.join(inputs)})")
        return f"step{len(self.lines) - 1}"

    def floats(self, *values: float) -> str:
        return self.op(f"Constant<value_floats = {[float(value) for value in values]}>")

    def ints(self, *values: int) -> str:
        return self.op(f"Constant<value_ints = {list(values)}>")

    def whole(self, numbers: str) -> str:
        return self.op("Cast<to = 7>", self.op("Round", numbers))

    def sides(self, pixels: str) -> tuple[str, str]:
        """Height and width, and the shorter of them."""
        both = self.op("Cast<to = 1>", self.op("Shape<start = 2>", pixels))
        return both, self.op("ReduceMin", both)

    def levels(self, pixels: str) -> str:
        rounded = self.op("Floor", self.op("Add", pixels, self.floats(0.5)))
        return self.op("Min", self.op("Max", rounded, self.floats(0)), self.floats(255))

    def resize(self, pixels: str, size: str, mode: str = "cubic") -> str:
        """Across and then down, with whole levels between."""
        resize = f'Resize<mode = "{mode}", antialias = 1, cubic_coeff_a = -0.5, exclude_outside = 1>'
        for mask in ((0, 1), (1, 0)):
            now = self.sides(pixels)[0]
            target = self.op("Add", now, self.op("Mul", self.op("Sub", size, now), self.floats(*mask)))
            shape = self.op("Concat<axis = 0>", self.op("Shape<end = 2>", pixels), self.whole(target))
            pixels = self.levels(self.op(resize, pixels, "", "", shape))
        return pixels

    def shrink(self, pixels: str, short_side: int) -> str:
        both, short = self.sides(pixels)
        scale = self.op("Min", self.op("Div", self.floats(short_side), short), self.floats(1))
        return self.resize(pixels, self.op("Round", self.op("Mul", both, scale)))

    def centre(self, pixels: str, size: str, rounding: str = "Floor") -> str:
        start = self.op(rounding, self.op("Mul", self.op("Sub", self.sides(pixels)[0], size), self.floats(0.5)))
        return self.op("Slice", pixels, self.whole(start), self.whole(self.op("Add", start, size)), self.ints(2, 3))

    def follow(self, pixels: str, step: Step) -> str:
        (both, short), size = self.sides(pixels), self.floats(step.size, step.size)
        shortened = self.op("Min", both, self.op("Mul", short, self.floats(LONGEST)))
        match step.kind:
            case "squeeze":
                return self.resize(pixels, shortened)
            case "middle":
                margin = self.op("Floor", self.op("Mul", self.op("Sub", both, shortened), self.floats(0.5)))
                return self.centre(pixels, self.op("Sub", both, self.op("Add", margin, margin)))
            case "resize":
                return self.resize(pixels, size)
            case "square" | "fit":
                return self.resize(self.centre(pixels, short), size)
            case "crop":
                side = self.op(
                    "Max", self.op("Round", self.op("Mul", short, self.floats(CENTRE_SHARE))), self.floats(1)
                )
                return self.resize(self.centre(pixels, side, "Round"), size, "linear")
            case "grey":
                luma = self.op("Reshape", self.floats(0.299, 0.587, 0.114), self.ints(1, 3, 1, 1))
                return self.levels(self.op("ReduceSum", self.op("Mul", pixels, luma), self.ints(1)))


def preprocessing(short_side: int | None, outputs: Mapping[str, Sequence[Step]], version: int) -> onnx.ModelProto:
    """From `image`, uint8 of shape (H, W, 3), to each of the `outputs`. `version` is that of ONNX's format."""
    graph = _Graph()
    pixels = graph.op(
        "Unsqueeze", graph.op("Transpose<perm = [2, 0, 1]>", graph.op("Cast<to = 1>", "image")), graph.ints(0)
    )
    start = graph.shrink(pixels, short_side) if short_side else pixels
    for name, steps in outputs.items():
        pixels = start
        for step in steps:
            pixels = graph.follow(pixels, step)
        graph.lines.append(f"{name} = Identity({pixels})")
    results = ", ".join(f"float[1, ?, ?, ?] {name}" for name in outputs)
    header = f'<ir_version: {version}, opset_import: ["" : {OPSET}]>'
    body = "\n".join(graph.lines)
    return onnx.parser.parse_model(
        f"{header} preprocessing (uint8[height, width, 3] image) => ({results}) {{\n{body}\n}}"
    )
