"""The `model:` block of a study."""

from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from sitesig.settings import Settings

Precision = Literal["float32", "bfloat16"]
Correction = Literal["none", "combat", "remove_site_directions", "site_balanced"]
CORRECTIONS: tuple[Correction, ...] = get_args(Correction)
PixelScale = Literal["raw", "unit", "symmetric", "imagenet"]
XCEPTION = "xception"


class EncoderSettings(Settings):
    encoder: str = "hf://timm/resnet18.a1_in1k"
    precision: Precision | None = None  # unset: the fastest on the machine of the first run
    pixels: PixelScale | None = None  # what a network in a file of the user's expects


class FineTuneSettings(Settings):
    epochs: int = Field(3, ge=1, le=1000)
    learning_rate: float | None = Field(None, gt=0, le=1)  # unset: by the kind of network
    batch_size: int = Field(32, ge=2, le=4096)
    hidden: int = Field(500, ge=1, le=100_000)  # the width of the layer before the softmax


class ModelSettings(EncoderSettings):
    training: Literal["head", "finetune"] = "head"
    finetune: FineTuneSettings = FineTuneSettings()

    @property
    def fine_tunes(self) -> bool:
        return self.training == "finetune"

    @property
    def encoder_settings(self) -> EncoderSettings:
        return EncoderSettings(**self.model_dump(include=set(EncoderSettings.model_fields)))

    @model_validator(mode="before")
    @classmethod
    def _fine_tune_xception_by_default(cls, given: Any) -> Any:
        fine_tunes = isinstance(given, dict) and given.get("training") == "finetune"
        return {"encoder": XCEPTION, **given} if fine_tunes else given

    @model_validator(mode="after")
    def _has_no_idle_settings(self) -> Self:
        if "finetune" in self.model_fields_set and not self.fine_tunes:
            raise ValueError("`finetune:` has no effect without `training: finetune`.")
        return self
