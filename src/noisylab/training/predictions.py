"""What a run keeps of its last epoch's predictions on the test sets, so that a table can add a metric later."""

import torch
from torch import Tensor

MAX_PROBABILITIES = 2_500_000
"""Further test sets keep every class's probability only while the run holds no more of them than this, or 5 MB."""
EVERY_CLASS = "log_probabilities"


class KeptPredictions:
    """`tensors` are named `FIELD.TEST_SET`. All but `labels` have a first axis for the method's classifiers."""

    def __init__(self, tensors: dict[str, Tensor] | None = None) -> None:
        self.tensors = tensors or {}

    def add(self, test_set: str, probabilities: Tensor, labels: Tensor) -> None:
        """`probabilities` has the shape (classifiers, N, C)."""
        top = probabilities.topk(1)  # Ties go the same way as in `accuracy`.
        own = probabilities.gather(-1, labels.long().expand(len(probabilities), -1)[..., None])
        fields = {
            "labels": labels.to(torch.int32),
            "predictions": top.indices[..., 0].to(torch.int32),
            "confidences": top.values[..., 0].float(),
            "label_probabilities": own[..., 0].float(),
        }
        held = sum(tensor.numel() for name, tensor in self.tensors.items() if name.startswith(EVERY_CLASS))
        if not self.tensors or held + probabilities.numel() <= MAX_PROBABILITIES:
            # As logarithms, since float16 would round a small probability to zero.
            fields[EVERY_CLASS] = probabilities.float().log().half()
        self.tensors |= {f"{field}.{test_set}": tensor for field, tensor in fields.items()}
