"""What CUDA does with a call: which CPU tensors may join tensors of the GPU, and what makes the host wait."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

OnCard = Callable[[Tensor], bool]

LOOK_ONLY_AT_SHAPES = {
    "_has_compatible_shallow_copy_type", "expand_as", "is_same_size", "reshape_as", "resize_as_", "result_type",
    "view_as",
}  # fmt: skip
"""Their result lies with their first argument."""
_CROSS_DEVICES = LOOK_ONLY_AT_SHAPES | {"backward", "broadcast_tensors", "copy_", "grad", "module_load", "set data"}
_INDEXING = {"__getitem__", "__setitem__", "index_put", "index_put_", "tensor_split"}
_TAKE_NO_SCALARS = {"cat", "clamp", "clamp_", "clip", "clip_", "concat", "hstack", "set grad", "stack", "vstack"}
_IN_PLACE_OPERATORS = {f"__i{name}__" for name in "add and div floordiv mod mul or pow sub truediv xor".split()}  # noqa: SIM905


def tensors_in(values: Any) -> Iterator[Tensor]:
    if isinstance(values, Tensor):
        yield values
    elif isinstance(values, list | tuple):
        for value in values:
            yield from tensors_in(value)
    elif isinstance(values, slice):
        yield from tensors_in((values.start, values.stop, values.step))


def _is_basic(index: Any) -> bool:
    """Whether indexing gives a view. A tensor that holds one integer is read as a Python number."""
    parts = index if isinstance(index, tuple) else (index,)
    return all(
        part.ndim == 0 and part.dtype != torch.bool if isinstance(part, Tensor) else not hasattr(part, "__len__")
        for part in parts
    )


def misplaced(name: str, args: Any, kwargs: dict[str, Any], on_card: OnCard) -> list[Tensor]:
    """The CPU tensors that CUDA refuses in a call that also has some on the GPU."""
    if name in _CROSS_DEVICES:
        return []
    given = [*args, *kwargs.values()]
    if name in _INDEXING:
        if name.startswith("__") and _is_basic(args[1]):
            return []  # Assigning to a view is `copy_`.
        if not on_card(given[0]):
            return [given[0]]
        given = given[2:]
    in_place = name in _IN_PLACE_OPERATORS or (name.endswith("_") and not name.endswith("__"))
    written = {id(tensor) for tensor in tensors_in([kwargs.get("out"), args[:1] if in_place else ()])}
    return [
        tensor
        for tensor in tensors_in(given)
        if not on_card(tensor) and (tensor.ndim > 0 or id(tensor) in written or name in _TAKE_NO_SCALARS)
    ]


def depends_on_values(operator: Any, args: Any) -> bool:
    """Whether an operator gives a Python value, or a shape that the values decide."""
    name = operator.overloadpacket.__name__
    if name.startswith("index"):
        return any(tensor.dtype == torch.bool for tensor in tensors_in(args[1:2]))
    tagged = torch.Tag.data_dependent_output in operator.tags or torch.Tag.dynamic_output_shape in operator.tags
    return tagged or "unique" in name


def reads_only_on_a_cpu(function: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    """Given the count of classes, `one_hot` reads the labels to check their range, which CUDA leaves to its kernel."""
    if function is not torch.nn.functional.one_hot:
        return False
    classes = args[1] if len(args) > 1 else kwargs.get("num_classes", -1)
    return not isinstance(classes, Tensor) and classes != -1
