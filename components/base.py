"""The decorator that all components share."""

from collections.abc import Callable
from typing import Any

from kfp import dsl

from flawline.core.params import KubeflowParams


def component(function: Callable[..., Any]) -> Any:
    """The image holds flawline and KFP, so a task installs nothing."""
    return dsl.component(
        function,
        base_image=KubeflowParams().image,
        install_kfp_package=False,
        # They patch torch.save, and can show none of our formats.
        artifact_previews=False,
    )
