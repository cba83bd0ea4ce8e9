"""A frozen vision transformer's blocks, rewritten for a CPU.

Scales and shifts are folded into the weights, which are laid out once for oneDNN. The residual stream and the layer
norms stay in float32, since a few of their channels are a hundred times the rest.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from noisylab.features.precision import largest_weight
from noisylab.utils.cpus import cpu_flags
from noisylab.utils.streams import Fixed

ROWS = 256
"""About how many tokens the weights are laid out for."""
_THEN: dict[bool, tuple[str, list[float], str]] = {True: ("gelu", [], "none"), False: ("none", [], "")}
"""How oneDNN is told to follow a product by GELU, or by nothing."""


class _PlainLinear:
    """In float32 without AVX-512, where torch's usual product is faster than oneDNN's."""

    def __init__(self, weight: Tensor, bias: Tensor, precision: str, *, gelu: bool = False) -> None:
        self._weight, self._bias, self._gelu = weight, bias, gelu

    def __call__(self, tokens: Tensor, result: torch.dtype | None = None) -> Tensor:
        product = functional.linear(tokens, self._weight, self._bias)
        return torch.ops.aten.gelu_(product) if self._gelu else product


class _Linear:
    def __init__(self, weight: Tensor, bias: Tensor, precision: str, *, gelu: bool = False) -> None:
        self._type = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self._weight = torch.ops.mkldnn._reorder_linear_weight(weight.to(self._type), ROWS)
        self._bias, self._then = bias.to(self._type), _THEN[gelu]

    def __call__(self, tokens: Tensor, result: torch.dtype | None = None) -> Tensor:
        product = torch.ops.mkldnn._linear_pointwise(tokens.to(self._type), self._weight, self._bias, *self._then)
        return product.to(result or self._type)


class _QuantisedLinear:
    """Weights have a scale for each output, and inputs one for each call. It overwrites its input."""

    def __init__(self, weight: Tensor, bias: Tensor, precision: str, *, gelu: bool = False) -> None:
        scales = weight.abs().amax(1).clamp(min=1e-12) / largest_weight()
        levels = (weight / scales[:, None]).round().to(torch.int8)
        packed = torch.ops.onednn.qlinear_prepack(levels, [ROWS, weight.shape[1]])
        self._weight = packed, scales, torch.zeros(len(weight), dtype=torch.int64), bias
        self._then = _THEN[gelu]

    def __call__(self, tokens: Tensor, result: torch.dtype = torch.float32) -> Tensor:
        tokens = tokens.float()
        least, most = map(float, tokens.aminmax())
        scale = max(max(most, 0) - min(least, 0), 1e-12) / 254  # One level is spare, for the rounding of zero.
        zero = int(-min(least, 0) / scale + 0.5)
        torch.add(torch.tensor(zero + 0.5), tokens, alpha=1 / scale, out=tokens)
        levels = tokens.to(torch.int16).to(torch.uint8)  # By way of int16, which is vectorised.
        return torch.ops.onednn.qlinear_pointwise(levels, scale, zero, *self._weight, 1.0, 0, result, *self._then)


def _bias(linear: nn.Linear) -> Tensor:
    return torch.zeros(linear.out_features) if linear.bias is None else linear.bias


def _after_norm(norm: nn.LayerNorm, linear: nn.Linear) -> tuple[Tensor, Tensor, Tensor]:
    """The norm's gain, and the layer's weight and bias. They share the gain, so that neither has a wide range."""
    gain = norm.weight.abs().clamp(min=1e-3).sqrt()
    return gain, linear.weight * (norm.weight / gain), _bias(linear) + linear.weight @ norm.bias


def _before_scale(linear: nn.Linear, layer_scale: nn.Module) -> tuple[Tensor, Tensor]:
    scale = getattr(layer_scale, "gamma", torch.ones(linear.out_features))
    return linear.weight * scale[:, None], _bias(linear) * scale


class FastBlock(nn.Module):
    """Takes one image at a time. With `first_only` it computes only the class token, which saves five sixths."""

    @torch.no_grad()
    def __init__(self, block: Any, precision: str, *, first_only: bool = False) -> None:
        super().__init__()
        linear = _QuantisedLinear if precision == "int8" else _Linear if "avx512f" in cpu_flags() else _PlainLinear
        self._heads, self._epsilon, self._kept = block.attn.num_heads, block.norm1.eps, 1 if first_only else None
        reduced = precision != "float32" and "avx512_bf16" in cpu_flags()
        self._attention_type = torch.bfloat16 if reduced else torch.float32
        self._first_gain, weight, bias = _after_norm(block.norm1, block.attn.qkv)
        scale = torch.tensor([block.attn.scale, 1, 1]).repeat_interleave(len(weight) // 3)
        self._qkv = linear(weight * scale[:, None], bias * scale, precision)
        self._project = linear(*_before_scale(block.attn.proj, block.ls1), precision)
        self._second_gain, weight, bias = _after_norm(block.norm2, block.mlp.fc1)
        self._widen = linear(weight, bias, precision, gelu=True)
        self._narrow = linear(*_before_scale(block.mlp.fc2, block.ls2), precision)

    def _norm(self, tokens: Tensor, gain: Tensor) -> Tensor:
        return functional.layer_norm(tokens, gain.shape, gain, None, self._epsilon)

    def forward(self, image: Tensor) -> Tensor:
        (tokens,) = image
        joined = self._qkv(self._norm(tokens, self._first_gain), self._attention_type)
        query, key, value = joined.view(len(tokens), 3, self._heads, -1).permute(1, 2, 0, 3)
        query, tokens = query[:, : self._kept], tokens[: self._kept]
        if query.dtype == torch.float32:
            mixed = functional.scaled_dot_product_attention(query[None], key[None], value[None], scale=1)[0]
        else:  # In bfloat16 the fused kernel takes twice as long as this.
            mixed = (query.contiguous() @ key.contiguous().mT).softmax(-1) @ value.contiguous()
        tokens = self._project(mixed.transpose(0, 1).flatten(1)).float().add_(tokens)
        return self._narrow(self._widen(self._norm(tokens, self._second_gain))).float().add_(tokens)[None]


@torch.no_grad()
def can_rewrite(network: Any) -> bool:
    """Found by trial, since timm has many variants of a block, and adds more."""
    from timm.models.vision_transformer import VisionTransformer

    if type(network) is not VisionTransformer:
        return False
    tokens = torch.randn(1, 5, network.embed_dim, generator=torch.Generator().manual_seed(Fixed.TRIAL_INPUT))
    try:
        changes = [(block(tokens) - tokens, FastBlock(block, "float32")(tokens) - tokens) for block in network.blocks]
    except (AttributeError, RuntimeError, TypeError):
        return False
    return all((ours - theirs).norm() <= 1e-4 * theirs.norm() + 1e-5 for theirs, ours in changes)


def fast_blocks(network: Any, precision: str, *, first_only: bool) -> nn.Sequential:
    last = network.blocks[-1]
    return nn.Sequential(
        *(FastBlock(block, precision, first_only=first_only and block is last) for block in network.blocks)
    )
