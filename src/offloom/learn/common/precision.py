"""Running networks in bfloat16 while all around them stays float32."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, Literal

import torch
from torch import nn

Precision = Literal["float32", "bfloat16"]

# x86 has the first two, and Arm the last.
_CPU_FEATURES = "avx512_bf16", "amx_bf16", "bf16"


def resolve(asked: Precision | Literal["auto"], device: torch.device) -> Precision:
    """`auto` is bfloat16 where the device has it natively, since emulating it is slow."""
    if asked != "auto":
        return asked
    return "bfloat16" if _is_native(device) else "float32"


def _is_native(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(map(torch.cpu.get_capabilities().get, _CPU_FEATURES))


@contextmanager
def in_bfloat16(networks: Iterable[nn.Module], device: torch.device) -> Iterator[None]:
    """While inside, a call of one of these networks is autocast, and gives float32.

    Autocasting a whole update would round its targets and losses too. The hooks are gone
    afterwards, so evaluation and export see plain networks.
    """
    entered: list[torch.autocast] = []

    def enter(*_: Any) -> None:
        entered.append(torch.autocast(device.type, torch.bfloat16))
        entered[-1].__enter__()

    def leave(network: nn.Module, inputs: Any, outputs: Any) -> Any:
        entered.pop().__exit__(None, None, None)
        return _widened(outputs)

    with ExitStack() as hooks:
        for network in networks:
            hooks.enter_context(network.register_forward_pre_hook(enter))
            hooks.enter_context(network.register_forward_hook(leave, always_call=True))
        yield


def _widened(output: Any) -> Any:
    if isinstance(output, tuple | list):
        return getattr(output, "_make", type(output))(map(_widened, output))
    narrow = isinstance(output, torch.Tensor) and output.dtype == torch.bfloat16
    return output.float() if narrow else output
