"""The `model:` block of a study."""

from typing import Literal

from sitesig.settings import Settings

Precision = Literal["float32", "bfloat16"]
PixelScale = Literal["raw", "unit", "symmetric", "imagenet"]


class ModelSettings(Settings):
    encoder: str = "hf://timm/resnet18.a1_in1k"
    training: Literal["head"] = "head"
    precision: Precision | None = None  # unset: the fastest on the machine of the first run
    pixels: PixelScale | None = None  # what a network in a file of the user's expects
