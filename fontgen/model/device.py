"""Selection of the compute device and its floating-point precision."""

from collections.abc import Callable

import torch

from fontgen.errors import InputError


def select_device(name: str = "auto") -> torch.device:
    """Return the named device. `auto` selects the first available of CUDA, MPS and the CPU."""
    availability_checks: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if name == "auto":
        name = next(key for key, is_available in availability_checks.items() if is_available())
    elif name not in availability_checks:
        raise InputError(f"--device {name!r} is not a known device. Use auto, cpu, cuda or mps.")
    elif not availability_checks[name]():
        raise InputError(
            f"--device is {name}, but this machine has no {name} device. Use --device cpu or auto."
        )
    return torch.device(name)


def enable_mixed_precision(device: torch.device) -> torch.autocast:
    """Return an autocast context that uses bfloat16 if `device` supports it natively.

    Emulated bfloat16 is slower than float32, so autocast is disabled on other devices.
    """
    if device.type == "cuda":
        has_native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bfloat16 = (
            device.type == "cpu"
            and torch.cpu._is_avx512_bf16_supported()
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # False if oneDNN is limited to AVX2.
        )
    # The autocast cache would return stale weights for a model fine-tuned inside the context.
    return torch.autocast(
        device.type, torch.bfloat16, enabled=has_native_bfloat16, cache_enabled=False
    )


def disable_mixed_precision(device: torch.device) -> torch.autocast:
    """Return a float32 context, for coordinates, which bfloat16 would round to half a pixel."""
    return torch.autocast(device.type, enabled=False)
