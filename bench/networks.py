"""Pretrained GPT-2 and ResNet-18 in bfloat16: right outputs, zeros, and a fault planted in one layer.

usage: python networks.py [--only NAME] [--eager-only]

It needs `pip install transformers timm`, downloads both models, and takes minutes.
"""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

import roundoff

TEXT = (
    "Rounding errors are small, but a deep network passes each of them through many layers, and they add up."
)


@dataclass(frozen=True)
class Network:
    module: nn.Module
    input: Tensor
    faulty_layer: str
    plant: Callable[[Any], None]


class Logits(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False).logits


def gpt2() -> Network:
    # transformers would take kernels.py here for the package of that name.
    sys.path = [folder for folder in sys.path if Path(folder) != Path(__file__).parent]
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "openai-community/gpt2"
    tokens = AutoTokenizer.from_pretrained(name)(TEXT, return_tensors="pt").input_ids

    def skip_last_term(layer: Any) -> None:
        layer.weight.data[-1] = 0

    model = Logits(AutoModelForCausalLM.from_pretrained(name, use_kernels=False))
    return Network(model, tokens, "model.transformer.h.6.mlp.c_fc", skip_last_term)


def resnet18() -> Network:
    import timm

    def repeat_border(layer: Any) -> None:
        layer.padding_mode = "replicate"

    # Smooth noise: photographs, too, have most of their energy at low frequencies.
    image = sum(F.interpolate(torch.randn(1, 3, n, n), 224, mode="bilinear") for n in (4, 16, 64)) / 1.5
    return Network(
        timm.create_model("resnet18.a1_in1k", pretrained=True), image, "layer3.1.conv1", repeat_border
    )


def timed(title: str, judge: Callable[[], Any]) -> None:
    start = time.perf_counter()
    result = judge()
    if isinstance(result, roundoff.Verdict):
        sizes = f"error {result.mean_error_ulps:.3g} ulps of {result.mean_allowance_ulps:.3g} allowed"
        result = f"{result.kind}{' (weak)' if result.weak else ''}, {sizes}: {result.reason}"
    print(f"  {title:26}{time.perf_counter() - start:6.1f} s  {result}", flush=True)


@torch.no_grad()
def measure(network: Network, modes: dict[str, Callable[[nn.Module], Any]]) -> None:
    module = network.module.eval().bfloat16()
    x = network.input.bfloat16() if network.input.is_floating_point() else network.input
    faulty = copy.deepcopy(module)
    network.plant(faulty.get_submodule(network.faulty_layer))
    timed("zeros", lambda: roundoff.check(torch.zeros_like(module(x)), module, x))
    for mode, prepare in modes.items():
        output = prepare(module)(x)
        timed(mode, lambda output=output: roundoff.check(output, module, x))
        torch.compiler.reset()
        timed(f"{mode}, by layer", lambda prepare=prepare: roundoff.check_layers(prepare(module), module, x))
        torch.compiler.reset()
        timed(
            f"{mode}, with a fault", lambda prepare=prepare: roundoff.check_layers(prepare(faulty), module, x)
        )
        torch.compiler.reset()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="")
    parser.add_argument("--eager-only", action="store_true")
    args = parser.parse_args()
    modes = {"eager": lambda module: module} | ({} if args.eager_only else {"compiled": torch.compile})
    for make in (resnet18, gpt2):
        if args.only in make.__name__:
            torch.manual_seed(0)
            network = make()
            print(f"{make.__name__}, with the fault in {network.faulty_layer}")
            measure(network, modes)


if __name__ == "__main__":
    main()
