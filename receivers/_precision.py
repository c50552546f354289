"""Where bfloat16 is faster than float32."""

from functools import cache

import torch


@cache
def has_bfloat16(device_type: str) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Where it is only emulated, float32 is many times faster."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device_type == "cpu" and bool(capabilities.get("avx512_bf16") or capabilities.get("amx_bf16"))


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context in which convolutions run in bfloat16 if `device` has it. Weights stay in float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device.type))
