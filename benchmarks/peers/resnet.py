"""The wiring of ResNet-18, for any peer that supplies its layers."""

from collections.abc import Callable
from typing import Any

from workloads import RESNET_WIDTHS


def stages(x: Any, normalized: Callable[[Any, int], Any], relu: Callable[[Any], Any]) -> Any:
    """`normalized(x, stride)` is the next convolution with its batch norm, in the order of Weft's leaves."""
    for stage in range(len(RESNET_WIDTHS)):
        for stride in (2 if stage else 1, 1):
            branch = normalized(relu(normalized(x, stride)), 1)
            x = relu(branch + (normalized(x, stride) if stride > 1 else x))
    return x
