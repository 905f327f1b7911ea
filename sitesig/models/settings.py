"""The `model:` block of a study."""

from typing import Literal, get_args

from sitesig.settings import Settings

Precision = Literal["float32", "bfloat16"]
Correction = Literal["none", "combat", "remove_site_directions", "site_balanced"]
CORRECTIONS: tuple[Correction, ...] = get_args(Correction)
PixelScale = Literal["raw", "unit", "symmetric", "imagenet"]


class ModelSettings(Settings):
    encoder: str = "hf://timm/resnet18.a1_in1k"
    training: Literal["head"] = "head"
    precision: Precision | None = None  # unset: the fastest on the machine of the first run
    pixels: PixelScale | None = None  # what a network in a file of the user's expects
