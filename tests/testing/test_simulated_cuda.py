"""The simulated card refuses what CUDA refuses, allows what it allows, and leaves nothing behind."""

import copy
import threading

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.overrides import _get_current_function_mode_stack
from torch.utils._python_dispatch import _get_current_dispatch_mode_stack
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader

from noisylab.testing.simulated_cuda import CUDA, DeviceError, HostRead, simulated_cuda

ON_THE_CARD = [
    "x * torch.tensor(2.0)",
    "torch.tensor(2.0) * x",
    "torch.where(x > 1, x, torch.tensor(0.0))",
    "x.masked_fill(x > 1, torch.tensor(0.0))",
    "x[torch.tensor([0, 2])]",
    "x[torch.tensor([True, False, True, True])]",
    "x[np.array([0, 2])]",
    "x[i]",
    "x.index_put_((torch.tensor([0]),), x[1:2].clone())",
    "x.copy_(c)",
    "x.__setitem__(slice(2), c[:2]) or x",
    "x.__setitem__(i, torch.tensor(1.0)) or x",
    "x.view_as(c)",
    "x.new_zeros(3)",
    "x.new_tensor([1.0])",
    "torch.zeros_like(x)",
    "torch.zeros_like(c, device=0)",
    "torch.eye(4, device='cuda:0')",
    "torch.as_tensor(np.ones(2), device=x.device)",
    "torch.as_tensor(c, device=x.device)",
    "torch.as_tensor(x)",
    "c.cuda()",
    "c.to(x)",
    "c.to(device=x.device, dtype=torch.half)",
    "c.pin_memory().to('cuda', non_blocking=True)",
    "c.type_as(x)",
    "c.type(x.type())",
    "x.type(torch.half)",
    "x.to(torch.half).data",
    "copy.deepcopy(nn.Linear(4, 2).to(CUDA))(x)",
    "torch.rand(2, device=CUDA, generator=torch.Generator('cuda'))",
    "functional.one_hot(i, 4)",
    "functional.one_hot(i, num_classes=4)",
    "torch.func.vmap(lambda row: row * x)(x[None])",
    "torch.autograd.grad((x.requires_grad_() ** 2).sum(), x)[0]",
]
ON_THE_CPU = [
    "c",
    "c.view_as(x)",
    "c.reshape_as(x)",
    "torch.broadcast_tensors(c, x)[0]",
    "torch.zeros_like(x, device='cpu')",
    "torch.ones(2, pin_memory=True)",
    "c.to(torch.half)",
    "c[c > 1]",
    "(c.cuda(), c)[1]",
]
READ_ONCE = [
    "x.cpu()",
    "x.to('cpu')",
    "x.to(c)",
    "x.type(torch.FloatTensor)",
    "x.type_as(c)",
    "c.copy_(x)",
    "c.__setitem__(slice(2), x[:2])",
    "c[i[0]]",
    "torch.tensor([x[0], x[1]])",
    "x[0].item()",
    "float(x[0])",
    "bool(x[0])",
    "x.tolist()",
    "x.numpy(force=True)",
    "str(x)",
    "f'{x[0]:.2f}'",
    "x[x > 1]",
    "x[: i[1]]",
    "x.topk(i[1])",
    "x.nonzero()",
    "i.bincount()",
    "i.unique()",
    "x[:2].repeat_interleave(i)",
    "torch.equal(x, x)",
    "torch.linalg.inv(torch.eye(2, device=CUDA))",
    "functional.one_hot(i)",
]
REFUSED = [
    "x + c",
    "x + c[:1]",
    "x[None] @ torch.eye(4)",
    "x.clamp(max=c[0])",
    "torch.cat([x, c])",
    "torch.stack([x[0], c[0]])",
    "torch.tensor(0.0).add_(x[0])",
    "torch.tensor(0.0).__iadd__(x[0])",
    "torch.add(x, x, out=c)",
    "c[i]",
    "c[x > 1]",
    "c.__setitem__(i.cpu(), x[:2])",
    "x.__setitem__(i, c[:2])",
    "x.gather(0, i.cpu())",
    "x.index_select(0, i.cpu())",
    "torch.zeros(4).scatter_(0, i, 1.0)",
    "functional.cross_entropy(x[None], i[:1], weight=c)",
    "nn.Linear(4, 2)(x)",
    "torch.rand(2, device=CUDA, generator=torch.Generator())",
    "x.normal_(generator=torch.default_generator)",
    "torch.rand(2, generator=torch.Generator('cuda'))",
    "x.numpy()",
    "np.asarray(x)",
    "np.mean([x[0], x[1]])",
    "x * np.ones(4)",
]


@pytest.fixture
def card():
    with simulated_cuda() as card:
        yield card


def run(expression):
    """With x and c alike on the card and the CPU, and i indices on the card."""
    x, i = torch.arange(4.0, device="cuda"), torch.tensor([0, 2], device="cuda")
    modules = {"copy": copy, "np": np, "torch": torch, "nn": nn, "functional": functional, "CUDA": CUDA}
    return eval(expression, modules | {"x": x, "i": i, "c": torch.arange(4.0)})


@pytest.mark.parametrize("expression", ON_THE_CARD + ON_THE_CPU)
def test_results_lie_where_cuda_puts_them_and_nothing_is_read(card, expression):
    result, on_card = run(expression), expression in ON_THE_CARD
    assert (result.is_cuda, result.device, card.host_reads) == (on_card, CUDA if on_card else torch.device("cpu"), 0)


@pytest.mark.parametrize("expression", READ_ONCE)
def test_host_reads_are_counted_and_can_be_forbidden(card, expression):
    run(expression)
    assert card.host_reads == 1
    with pytest.raises(HostRead), card.no_host_reads():
        run(expression)


@pytest.mark.parametrize("expression", REFUSED)
def test_what_cuda_refuses_is_refused(card, expression):
    with pytest.raises(DeviceError):
        run(expression)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_real_card_agrees():
    assert [expression for expression in ON_THE_CARD + ON_THE_CPU if run(expression).is_cuda] == ON_THE_CARD
    for expression in REFUSED:
        with pytest.raises((RuntimeError, TypeError)):
            run(expression)


def test_a_move_copies_and_carries_the_gradient_back(card):
    array = np.ones(2, np.float32)
    leaf = torch.from_numpy(array).requires_grad_()
    (3 * leaf.cuda()).sum().backward()
    for moved in (torch.as_tensor(array, device=CUDA), leaf.detach().cuda()):
        moved.zero_().cpu().add_(5)
        assert moved.tolist() == [0, 0]
    assert (array.tolist(), leaf.grad.tolist(), leaf.grad.is_cuda) == ([1, 1], [3, 3], False)


def test_the_card_draws_from_a_generator_of_its_own(card):
    torch.manual_seed(0)
    before, first = torch.get_rng_state(), torch.rand(3, device=CUDA)
    assert torch.equal(torch.get_rng_state(), before)
    torch.default_generator.manual_seed(0)
    assert not torch.equal(torch.rand(3, device=CUDA), first)
    torch.cuda.manual_seed(0)
    assert torch.equal(torch.rand(3, device=CUDA), first)


def test_autocast_checkpointing_and_torchs_own_fused_optimiser_run(card):
    network, gradients = nn.Sequential(nn.Linear(4, 8), nn.Dropout(), nn.Linear(8, 2)).cuda(), []
    for forward in (network, lambda x: checkpoint(network, x, use_reentrant=False)):
        torch.manual_seed(0)
        network.zero_grad()
        with torch.autocast("cuda", torch.bfloat16):
            logits = forward(torch.ones(3, 4, device=CUDA))
        logits.sum().backward()
        gradients.append(network[0].weight.grad)
    before = network[2].bias.clone()
    torch.optim.Adam(network.parameters(), lr=0.5, fused=True).step()
    assert logits.dtype == torch.bfloat16 and torch.equal(*gradients)
    assert (before - network[2].bias).tolist() == pytest.approx([0.5, 0.5])


def test_a_block_within_another_shares_its_card(card):
    outer = torch.ones(1, device=CUDA)
    with simulated_cuda() as inner:
        assert inner is card
    assert outer.is_cuda and torch.cuda.is_available()


def state():
    owners = (torch, torch.cuda, torch.accelerator, torch.autograd, torch.compiler, torch.autocast, DataLoader)
    modes = _get_current_function_mode_stack(), _get_current_dispatch_mode_stack()
    flags = torch.backends.cudnn.benchmark, torch.is_autocast_enabled("cpu"), threading.active_count()
    return [{name: id(value) for name, value in vars(owner).items()} for owner in owners], modes, flags


def test_nothing_is_left_behind_even_after_an_error():
    with simulated_cuda():  # It imports parts of torch.
        run("x.requires_grad_().sum().backward()")
    before, available = state(), torch.cuda.is_available()
    with pytest.raises(DeviceError), simulated_cuda(), torch.autocast("cuda", torch.bfloat16):
        torch.backends.cudnn.benchmark = not torch.backends.cudnn.benchmark
        kept, imported_meanwhile = torch.ones(2, device=CUDA), torch.cuda.is_available
        kept + torch.ones(2)
    assert state() == before
    assert (imported_meanwhile(), kept.is_cuda, kept.numpy().tolist()) == (available, False, [1, 1])
