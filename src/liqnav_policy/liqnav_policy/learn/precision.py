"""The quickest arithmetic that a machine has."""

import torch

# bfloat16 doubles the speed of a CPU that has it, and would slow any other.
QUICKEST = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def quickest_precision() -> torch.autocast:
    return torch.autocast("cpu", torch.bfloat16, enabled=torch.bfloat16 == QUICKEST)
