"""A method's losses and gradients on a device against the CPU's, at every step of a tiny run through the real loop.

The CPU trains first. The device then trains from the CPU's state at each step, so that rounding does not add up, and
the tolerance can be tight. The state is compared before it is replaced, which checks the optimisers too, and whatever a
method computes between steps.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from gpu_parts.fallbacks import fallbacks
from noisylab.errors import NoisylabError
from noisylab.methods.contract import Batch, Method
from noisylab.methods.registry import find_methods
from noisylab.recipe import Recipe
from noisylab.testing.toy import CPU, RECIPE, SIDE, toy_data
from noisylab.training.device import GradientStep, find_device
from noisylab.training.loop import Trainer

TOLERANCE = 1e-3
"""Of ‖value - reference‖ / ‖reference‖, for each tensor on its own."""
SMALLEST_NORM = 1e-3
"""Below this a reference may be all rounding, and the difference is measured against this."""
BATCH = 20
"""The smallest from which the image filter drops a sample."""
SAMPLES = 6 * BATCH
"""Three batches of DivideMix's double size: a CUDA graph is first replayed in the third."""
Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Step:
    phase: str
    state: Tensors
    loss: Tensors
    gradients: Tensors


@cache
def _draws(name: str) -> bool:
    operator = getattr(torch.ops.aten, name, None)
    overloads = getattr(operator, "overloads", list)()
    return any(torch.Tag.nondeterministic_seeded in getattr(operator, one).tags for one in overloads)


class DrawOn(TorchFunctionMode):
    """Each kind of device has its own random numbers, so the CPU's run takes those of the other."""

    def __init__(self, device: torch.device, ending: str = "") -> None:
        """Only the functions whose names have this `ending` are redirected."""
        super().__init__()
        self.device, self.ending = device, ending

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = getattr(function, "__name__", ""), kwargs or {}
        if not (name.endswith(self.ending) and _draws(name)):
            return function(*args, **kwargs)
        moved, options = tree_map_only(Tensor, lambda tensor: tensor.to(self.device), (args, kwargs))
        drawn = function(*moved, **options | ({"device": self.device} if kwargs.get("device") else {})).cpu()
        return args[0].copy_(drawn) if name.endswith("_") else drawn


def difference(value: Tensor | None, reference: Tensor | None) -> float:
    """Infinite where only one exists. NaN stands for "not known" in some buffers, and so must be in the same places."""
    if value is None or reference is None or value.shape != reference.shape:
        return math.inf
    value, reference = value.double(), reference.double()
    alike = (value == reference) | (value.isnan() & reference.isnan())
    norm = max(float(reference.nan_to_num(0, 0, 0).norm()), SMALLEST_NORM)
    result = float(torch.where(alike, 0, value - reference).norm()) / norm
    return math.inf if math.isnan(result) else result


def _copies(tensors: Mapping[str, Tensor]) -> Tensors:
    return {name: tensor.detach().cpu().clone() for name, tensor in tensors.items()}


def _gradients(method: Method) -> Tensors:
    return {name: parameter.grad for name, parameter in method.named_parameters() if parameter.grad is not None}


def _phase(trainer: Trainer, method: Method) -> str:
    """The stage, and the method's plain switches that are on."""
    stage, _ = trainer.schedule[len(trainer.progress.history)]
    switches = [name for name, value in sorted(vars(method).items()) if value is True and name != "training"]
    return ", ".join([stage.name, *(name for name in switches if not name.startswith("_"))])


def _trainer(method: type[Method], device: torch.device, compiler: str | None) -> Trainer:
    data, settings = toy_data(SAMPLES, device=device), method.Settings()

    def network() -> nn.Module:
        # Smooth: at the kink of a ReLU or a pool, the last bit decides about a whole term of the gradient.
        body = nn.Conv2d(3, 8, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(8), nn.SiLU()
        return nn.Sequential(*body, nn.Flatten(), nn.Linear(8 * (SIDE // 2) ** 2, data.classes))

    recipe = Recipe(**RECIPE | {"batch_size": BATCH, "lr": 0.01, "precision": "float32"})
    return Trainer(
        method, settings, recipe, data, network, members=method.members(settings, None, 2), compiler=compiler
    )


def _train(trainer: Trainer, around: Callable[[Method, Callable[[], Tensor]], Tensor]) -> Tensors:
    """`around(method, step)` stands in for each gradient step. Gives the final scores of the samples."""
    step, count = GradientStep.__call__, 0

    def watched(self: GradientStep, method: Method, batch: Batch, **options: Any) -> Tensor:
        nonlocal count
        torch.default_generator.manual_seed(count := count + 2)
        if torch.cuda.is_available():
            torch.cuda.manual_seed(count + 1)
        return around(method, lambda: step(self, method, batch, **options))

    with mock.patch.object(GradientStep, "__call__", watched):
        trainer.run()
    summary, scores = trainer.results()
    if summary["status"] != "done":
        raise NoisylabError(f"on {trainer.device.type}, the run {trainer.progress.warnings[-1]}")
    return {name: torch.from_numpy(scores[name]) for name in ("label_confidence", "max_confidence")}


def _reference(method: type[Method], device: torch.device) -> tuple[list[Step], Tensors]:
    trainer, steps = _trainer(method, CPU, None), []

    def record(instance: Method, step: Callable[[], Tensor]) -> Tensor:
        state = _copies(instance.state_dict())
        with DrawOn(device):
            loss = step()
        steps.append(Step(_phase(trainer, instance), state, _copies({"loss": loss}), _copies(_gradients(instance))))
        return loss

    # Between steps, a draw lands on the device only if it is made like a tensor there, as mean-field weights are.
    with DrawOn(device, "_like"):
        return steps, _train(trainer, record)


@contextmanager
def _exact(compiler: str | None) -> Iterator[None]:
    """Without TF32, and with the random numbers of eager code. Checks run side by side, so each takes one core."""
    with ExitStack() as stack:
        stack.enter_context(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        if compiler == "inductor":
            from torch._inductor import config

            stack.enter_context(config.patch(fallback_random=True, compile_threads=1))
        yield


class _Replay:
    def __init__(self, trainer: Trainer, steps: list[Step]) -> None:
        self.trainer, self.expected = trainer, iter(steps)
        self.phases: dict[str, dict[str, float]] = {}
        """The count of steps, and the largest difference of each kind."""
        self.problems: dict[tuple[str, str], str] = {}

    def compare(self, phase: str, kind: str, found: Tensors, expected: Tensors) -> None:
        found, figures = _copies(found), self.phases[phase]
        worst, name = max(((difference(found.get(n), expected.get(n)), n) for n in found | expected), default=(0, ""))
        figures[kind] = max(figures.get(kind, 0), worst)
        if worst > TOLERANCE:
            problem = f"in step {figures['steps']} of '{phase}', {kind} '{name}' differs from the CPU's by {worst:.2g}"
            self.problems.setdefault((phase, kind), problem)

    def __call__(self, method: Method, step: Callable[[], Tensor]) -> Tensor:
        expected, phase = next(self.expected, None), _phase(self.trainer, method)
        if expected is None or expected.phase != phase:
            raise NoisylabError("; ".join([f"it takes more steps in '{phase}' than the CPU", *self.problems.values()]))
        self.phases.setdefault(phase, {"steps": 0})["steps"] += 1
        self.compare(phase, "state", method.state_dict(), expected.state)
        method.load_state_dict(expected.state)
        loss = step()
        self.compare(phase, "loss", {"loss": loss}, expected.loss)
        self.compare(phase, "gradient", gradients := _gradients(method), expected.gradients)
        for name in gradients.keys() & expected.gradients.keys():  # Adam would enlarge the rounding of a small one.
            gradients[name].copy_(expected.gradients[name])
        return loss


def against_cpu(method: type[Method], device: torch.device, compiler: str | None = None) -> dict[str, Any]:
    """`phases` has the largest differences, where None is infinite, and `problems` a sentence for each fault."""
    with _exact(compiler):
        steps, scores = _reference(method, device)
        with fallbacks(method) if compiler else nullcontext([]) as fallen:
            replay = _Replay(trainer := _trainer(method, device, compiler), steps)
            found = _train(trainer, replay)
    replay.compare(steps[-1].phase, "score", found, scores)
    problems = [*fallen, *replay.problems.values()]
    if missing := len(list(replay.expected)):
        problems.append(f"it takes {missing} steps fewer than the CPU")
    phases = {
        phase: {kind: value if math.isfinite(value) else None for kind, value in figures.items()}
        for phase, figures in replay.phases.items()
    }
    return {"phases": phases, "problems": problems}


def check(method: str, device: str, compiler: str | None) -> dict[str, Any]:
    return against_cpu(find_methods()[method], find_device(device), compiler)
