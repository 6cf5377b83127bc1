"""torch.compile."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import torch
import torch._dynamo
from torch._inductor import config
from torch._inductor.utils import run_and_get_code

from roundoff._backends.base import Kernel, Program
from roundoff._backends.eager import OnTorch
from roundoff._core import Error

_GENERATED = re.compile(r"^(\w+) = async_compile\.", re.MULTILINE)
_EXTERN = re.compile(
    r"^\s+(?:\w+ = )?((?:extern_kernels|torch\.ops\.(?:aten|mkldnn|mkl)|aten)\.[\w.]+)\(", re.MULTILINE
)
_REFUSALS = re.compile("NoValidChoicesError|must be (row|col)_major")
_PRODUCT = re.compile(r"mm\b|linear")


class Inductor(OnTorch):
    compiles_strides = True

    def __init__(self, device: str, **options: str) -> None:
        """The options are entries of Inductor's configuration."""
        super().__init__("inductor", device or "cpu")
        self._options: dict[str, Any] = dict(options)
        for name, text in options.items():
            if name not in torch._inductor.list_options():
                raise Error(f"Inductor has no option '{name}'")
            with suppress(ValueError):
                self._options[name] = json.loads(text.lower())
        # A user's module is one piece of code for all its layouts.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 1 << 16
        with config.patch(self._options):
            is_tuning = config.max_autotune or config.max_autotune_gemm
            self._wants_templates = is_tuning and "ATEN" not in config.max_autotune_gemm_backends.upper()

    def compile(self, program: Program, inputs: Sequence[Any]) -> Kernel:
        module, pick = program.module(self.device)
        program.stage("compile")
        # A GraphModule's own call would hide an error of the kernel behind one of Dynamo's.
        function = module.forward if isinstance(module, torch.fx.GraphModule) else module
        compiled = torch.compile(function, fullgraph=True, dynamic=False, options=self._options)
        # It first forgets what was compiled before. A kernel that is called again compiles again.
        _, sources = run_and_get_code(compiled, *pick(*inputs))
        code = "\n".join(sources)
        externs = list(dict.fromkeys(_EXTERN.findall(code)))
        program.implementation = " ".join([*_GENERATED.findall(code), *externs]) or "views"
        if self._wants_templates and (products := list(filter(_PRODUCT.search, externs))):
            program.fallback = f"a template was required, but it calls {', '.join(products)}"
        program.stage("run")
        return lambda *inputs: compiled(*pick(*inputs))

    def is_refusal(self, error: Exception, program: Program, inputs: Sequence[Any]) -> bool:
        return super().is_refusal(error, program, inputs) or bool(_REFUSALS.search(str(error)))
