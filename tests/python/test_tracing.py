"""`fn` is any PyTorch function or module, and is left as it was."""

import copy

import pytest
import torch
import torch.nn.functional as F
from support import assert_tells_apart, assert_traced_exactly, randn
from torch import nn

import roundoff


def seeded(make):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return make()


def perceptron(*middle):
    return seeded(lambda: nn.Sequential(nn.Linear(32, 64), *middle, nn.GELU(), nn.Linear(64, 16)))


def assert_same_state(module, state):
    torch.testing.assert_close(module.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_float32_module_with_16_bit_inputs_is_judged_as_converted_and_is_not_changed(dtype):
    module, x = perceptron(nn.LayerNorm(64)), randn(20, 32, dtype=dtype)
    state = copy.deepcopy(module.state_dict())
    converted = copy.deepcopy(module).to(dtype)
    assert_tells_apart(converted(x), module, x)
    assert (roundoff.exact(module, x)[0] == roundoff.exact(converted, x)[0]).all()
    assert_same_state(module, state)


def test_running_statistics_gradients_and_modes_are_left_as_they_were():
    module, x = perceptron(nn.BatchNorm1d(64)), randn(20, 32, dtype=torch.float32)
    state, parameters = copy.deepcopy(module.state_dict()), list(module.parameters())
    assert_tells_apart(copy.deepcopy(module)(x), module, x)
    assert_same_state(module, state)
    assert module.training
    assert all(a is b and a.grad is None for a, b in zip(module.parameters(), parameters, strict=True))


MODULES = {
    "encoder": (lambda: nn.TransformerEncoderLayer(32, 4, 64, batch_first=True), (2, 9, 32)),
    "convolutions": (
        lambda: nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(True), nn.Flatten()),
        (2, 3, 9, 9),
    ),
    "groups": (
        lambda: nn.Sequential(nn.ConvTranspose1d(4, 6, 3, 2), nn.GroupNorm(2, 6), nn.SiLU()),
        (3, 4, 17),
    ),
}


@pytest.mark.parametrize("name", MODULES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_stock_modules(name, dtype):
    make, shape = MODULES[name]
    module, x = seeded(make).eval().to(dtype), randn(*shape, dtype=dtype)
    assert_tells_apart(module(x), module, x)


def test_a_broadcast_of_a_reshaped_transpose():
    assert_traced_exactly(lambda x: x.T.reshape(-1, 1).expand(16, 2) + 1, randn(4, 4))


def test_a_method_and_captured_tensors():
    module, x, gain = perceptron(), randn(20, 32, dtype=torch.float32), randn(16, dtype=torch.float32)
    assert_tells_apart(module(x), module.forward, x)
    assert_tells_apart(module(x) * gain, lambda x: module(x) * gain, x)


@pytest.mark.parametrize(
    "fn",
    [
        perceptron(nn.Dropout(0.1)),
        lambda x: F.dropout(x, 0.5),
        lambda x: F.dropout(x * 2, 0.5, inplace=True),
        lambda x: F.dropout1d(x, 0.5),
        lambda x: F.scaled_dot_product_attention(x, x, x, dropout_p=0.1),
    ],
)
def test_dropout_in_training_mode_is_an_error_that_says_to_call_eval(fn):
    with pytest.raises(roundoff.Error, match=r"eval\(\)"):
        roundoff.expect(fn, randn(20, 32))


def test_dropout_in_eval_mode_is_nothing():
    module, x = perceptron(nn.Dropout(0.1)).eval(), randn(20, 32, dtype=torch.float32)
    assert_tells_apart(module(x), module, x)


def test_autocast_is_honoured_inside_fn_and_around_the_call():
    module, x = perceptron(), randn(20, 32, dtype=torch.float32)
    fn = torch.autocast("cpu", torch.bfloat16)(module.forward)
    actual = fn(x)
    assert actual.dtype == torch.bfloat16
    assert_tells_apart(actual, fn, x)
    with torch.autocast("cpu", torch.bfloat16):
        assert_tells_apart(actual, module, x)
    assert not roundoff.check(actual.float(), module, x)
    assert torch.equal(fn(x), actual)  # nothing of the trace stays in autocast's cache


def updates_its_input(x, y):
    x.mul_(2).add_(y, alpha=3)
    return x.relu_()


def writes_through_a_view(x, y):
    z = x.clone()
    row = z[1]
    z[:, 2:5] = y[:, :3]
    z.T[0].zero_()
    return z, row * 2


def reads_a_view_of_what_changed(x, y):
    z = x + y
    tail, before = z[1:].T, z.clone()
    z.neg_()
    return tail, before


def writes_by_mask_and_index(x, y):
    z = x.clone()
    z[y > 0] = 1
    z[torch.tensor([3, 0])] += y[:2]
    return z


def fills_a_buffer(x, y):
    out = torch.empty(2, *x.shape, dtype=x.dtype)
    torch.add(x, y, out=out[0])
    out[1].copy_(x).clamp_(-0.5, 0.5)
    return out


def changes_layout_in_place(x, y):
    return (x * y).t_().unsqueeze_(0)


@pytest.mark.parametrize(
    "fn",
    [
        updates_its_input,
        writes_through_a_view,
        reads_a_view_of_what_changed,
        writes_by_mask_and_index,
        fills_a_buffer,
        changes_layout_in_place,
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_in_place_operations_and_aliasing(fn, transposed):
    x, y = randn(7, 5).T if transposed else randn(5, 7), randn(5, 7, seed=1)
    before = x.clone(), y.clone()
    assert_traced_exactly(fn, x, y)
    roundoff.assert_correct(fn(x.clone(), y.clone()), fn, x, y)
    assert torch.equal(x, before[0]) and torch.equal(y, before[1])


def test_one_tensor_given_twice_is_one_tensor():
    x = randn(5, 7, dtype=torch.float64)
    assert (roundoff.exact(lambda a, b: a.add_(1) * b, x, x)[0] == ((x + 1) ** 2).numpy()).all()


def test_a_write_that_reaches_another_input_is_an_error():
    x = randn(5, 7, dtype=torch.float64)
    with pytest.raises(roundoff.Error, match="shares its memory"):
        roundoff.exact(lambda a, b: a.add_(1)[0] * b, x, x[0])
    assert (roundoff.exact(lambda a, b: a.add_(1) * b, x[0], x[1])[0] == ((x[0] + 1) * x[1]).numpy()).all()


def test_item_gives_the_value_for_sizes_branches_and_arithmetic():
    def fn(x, length):
        kept = x[:, : length.item()]
        return kept / kept.abs().sum().item() if x.max() > 0 else -kept

    x = randn(6, 40)
    for data in (x, -x.abs()):
        assert_traced_exactly(fn, data, torch.tensor(17))
        assert_tells_apart(fn(data, torch.tensor(17)), fn, data, torch.tensor(17))


def test_fn_may_call_autograd():
    def gradients(x, w):
        x, w = x.detach().requires_grad_(), w.detach().requires_grad_()
        return torch.autograd.grad(F.linear(x, w).tanh().square().sum(), (x, w))

    x, w = randn(9, 24, dtype=torch.float32), randn(12, 24, dtype=torch.float32) / 5
    assert_traced_exactly(gradients, x, w)
    for_x, for_w = gradients(x, w)
    assert roundoff.check((for_x, for_w), gradients, x, w)
    assert roundoff.check((for_x, for_w * 1.001), gradients, x, w).kind == "bug"


def test_global_state_is_left_as_it_was_even_after_an_error():
    module, x = perceptron(), randn(20, 32, dtype=torch.float32)
    actual, random_state = module(x), torch.get_rng_state()
    assert not roundoff.check(actual * 1.01, module, x)
    with pytest.raises(roundoff.Unsupported):
        roundoff.check(x, lambda x: x + torch.randn(32), x)
    with pytest.raises(ZeroDivisionError):
        roundoff.check(x, lambda x: x * (1 / 0), x)
    assert torch.equal(torch.get_rng_state(), random_state)
    assert module(x).requires_grad and torch.equal(module(x), actual)
    assert (torch.tensor(1e-38) / 100).item() > 0  # subnormals are not flushed
