"""The `detection:` and `cyclegan:` blocks of a study."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import Field, model_validator

from sitesig.clinical.settings import Classes, Name
from sitesig.settings import Settings, suggest

Network = Literal["unet", "densenet_fcn", "efficientnet_b0"]
NETWORKS: tuple[Network, ...] = get_args(Network)
ORIGINAL, RESCANNED = "original", "rescanned"
NOISY_STUDENT = "hf://timm/tf_efficientnet_b0.ns_jft_in1k"
IMAGENET = "hf://timm/efficientnet_b0.ra_in1k"
CELL_PX = 4  # a likelihood map has one value for this many pixels each way


class PatchSettings(Settings):
    px: int = Field(default=256, ge=16, le=2048)
    mpp: float = Field(default=1.0, ge=0.1, le=10)
    per_class: int = Field(default=50, ge=1, description="At most this many of a class from one slide.")


class Architecture(Settings):
    width: float = Field(default=0.25, gt=0, le=2, description="Share of the paper's filters.")
    levels: int = Field(default=5, ge=2, le=7, description="The U-Net's levels and DenseNet's blocks.")
    dropout: float = Field(default=1.0, ge=0, le=2, description="Share of the paper's dropout rates.")
    # With weights, EfficientNet keeps its full width.
    classifier_weights: str | None = NOISY_STUDENT


class TrainingSettings(Settings):
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: float = Field(default=0.001, gt=0, le=1)
    batch: int = Field(default=8, ge=1)
    steps: int = Field(default=200, ge=1, description="Batches to an epoch.")
    epochs: int = Field(default=30, ge=1)
    patience: int = Field(default=4, ge=1, description="Epochs without a lower tuning loss, before stopping.")
    tuning_patches: int = Field(default=1000, ge=1)


class CycleGanSettings(Settings):
    px: int = Field(default=128, ge=16, le=1024)
    filters: int = Field(default=8, ge=2, description="Of the generator's first level.")
    halvings: int = Field(default=2, ge=1, le=6)
    discriminator_filters: int = Field(default=16, ge=2)
    slides: int = Field(default=5, ge=1, description="From each of the two domains.")
    epochs: int = Field(default=30, ge=1)
    steps: int = Field(default=50, ge=1)
    batch: int = Field(default=4, ge=1, le=50)
    learning_rate: float = Field(default=0.001, gt=0, le=1)
    halve_every: int = Field(default=6, ge=1, description="Epochs between halvings of the learning rate.")
    cycle_weight: float = Field(default=10.0, ge=0)

    @property
    def window(self) -> int:
        """The sliding window's side: the generator takes any size, and small ones waste time."""
        return max(self.px, 128)

    @property
    def rough_seconds(self) -> float:
        return self.epochs * self.steps * self.batch * self.px**2 / 1e5

    @model_validator(mode="after")
    def _can_be_halved(self) -> Self:
        if self.px % 2**self.halvings:
            raise ValueError(f"with {self.halvings} halvings, `px` must be a multiple of {2**self.halvings}.")
        return self


class DetectionSettings(Settings):
    development: str
    tests: Classes = ()
    rescans: dict[str, str] = Field(default_factory=dict)  # a test cohort -> the cohort of its rescans
    outcome: Name
    positive: Name | None = None  # the outcome's class that means cancer, if its name does not say
    cancer_classes: Classes = Field(min_length=1)
    networks: tuple[Network, ...] = Field(default=NETWORKS, min_length=1)
    final_network: Network | None = None  # unset: the best in cross-validation
    patches: PatchSettings = PatchSettings()
    architecture: Architecture = Architecture()
    training: TrainingSettings = TrainingSettings()
    overlap: float = Field(default=0.5, ge=0.1, le=0.75)
    normalizers: tuple[Literal["wsics", "cyclegan"], ...] = ("wsics", "cyclegan")
    normalizer_zoom: int = Field(default=1, ge=1, le=4, description="Their magnification over the patches'.")
    hold_out_cyclegan_patients: bool = True
    bootstraps: int = Field(default=2000, ge=100, le=100_000)

    @property
    def role_of(self) -> dict[str, str]:
        tests, rescans = dict.fromkeys(self.tests, "test"), dict.fromkeys(self.rescans.values(), "rescan")
        return {self.development: "development", **tests, **rescans}

    @property
    def normalizer_mpp(self) -> float:
        return self.patches.mpp / self.normalizer_zoom

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        cohorts = [self.development, *self.tests, *self.rescans.values()]
        for names in (cohorts, self.networks, self.normalizers):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"'{name}' is given twice. Remove one.")
        for name in self.rescans.keys() - set(self.tests):
            raise ValueError(f"`rescans` has '{name}', which is not among `tests`: {', '.join(self.tests)}.")
        if self.final_network not in (None, *self.networks):
            raise ValueError(f"`final_network` is '{self.final_network}'. Add it to `networks`.")
        # DenseNet halves the patch once before its blocks.
        multiple = max(2**self.architecture.levels, CELL_PX)
        if self.patches.px % multiple:
            raise ValueError(
                f"with {self.architecture.levels} levels, `patches.px` must be a multiple of {multiple}."
            )
        return self

    def check_roles(self, cohorts: Mapping[str, Any]) -> None:
        for name, role in self.role_of.items():
            if name not in cohorts:
                raise ValueError(f"`detection` names no cohort: '{name}'. {suggest(name, cohorts)}")
            if not cohorts[name].slides or cohorts[name].from_tcga:
                raise ValueError(f"the {role} cohort '{name}' needs `tables:` and `slides:`, a folder.")
        development = cohorts[self.development]
        if not development.regions:
            raise ValueError(f"the cohort '{self.development}' needs `regions:`, its folder of annotations.")
        if self.outcome not in (names := [outcome.name for outcome in development.slide_outcomes]):
            remedy = suggest(self.outcome, names) if names else "Add it there."
            raise ValueError(
                f"'{self.outcome}' is not among the `slide_outcomes` of '{self.development}'. {remedy}"
            )
        for name in self.tests:
            if self.outcome in [outcome.name for outcome in cohorts[name].outcomes]:
                raise ValueError(f"move '{self.outcome}' to the `slide_outcomes` of '{name}'.")
