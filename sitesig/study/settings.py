"""What a study file may say."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from sitesig.clinical.settings import Columns, Outcome, Scores
from sitesig.clinical.tcga.settings import Project, Services
from sitesig.detection.settings import CycleGanSettings, DetectionSettings
from sitesig.models.settings import CORRECTIONS, Correction, EncoderSettings, ModelSettings
from sitesig.settings import Settings, suggest
from sitesig.slides.settings import RegionFilter, TileSettings
from sitesig.stain.names import PAPER_CONDITIONS, STUDY_CONDITIONS

SITE = "site"  # predicted in every study, under this outcome name
GIVEN_SCORES = "scores"  # the condition of a cohort that brings its own
_LONGEST_COHORT_NAME = 60

Item = TypeVar("Item")


def _as_list(given: Any) -> Any:
    return [] if given is None else [given] if isinstance(given, str | dict) else given


def _as_named(given: Any) -> Any:
    return {} if given is None else {"features": given} if isinstance(given, str) else given


def _known_condition(name: str) -> str:
    if name.lower() not in STUDY_CONDITIONS:
        raise ValueError(f"unknown condition '{name}'. {suggest(name, STUDY_CONDITIONS)}")
    return name.lower()


def _usable_cohort_name(name: str) -> str:
    # Dagster refuses a partition key with "..." in it.
    if not 0 < len(name.encode()) <= _LONGEST_COHORT_NAME or not name.isprintable() or "..." in name:
        raise ValueError(f"a cohort's name has 1 to {_LONGEST_COHORT_NAME} characters, and no '...'")
    return name


def _refuse_repeats(names: Iterable[str], kind: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"the {kind} '{name}' is given twice. Remove or rename one.")


OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_as_list)]


class PublishedAurocs(Settings):
    standard: float = Field(ge=0, le=1)
    preserved: float | None = Field(None, ge=0, le=1)


class Refresh(Settings):
    automatic: bool = False  # whether the schedule and the sensor start switched on
    schedule: str = "0 3 * * *"  # when to ask the GDC for its release, as cron in UTC
    settle_seconds: int = Field(60, ge=1)  # how long local files must lie unchanged


class Simulation(Settings):
    """The artificial signature experiment of Howard et al. 2021."""

    outcome: str  # the biological confounder
    positive: str | None = None  # the class that target patients are given; unset, whichever allows the most
    site: str | None = None  # unset, the one that can fill the largest experiment
    targets: int = Field(23, ge=2)  # there are twice as many controls
    shares: OneOrMore[Annotated[float, Field(ge=0, le=1)]] = Field((0, 0.25, 0.5, 0.75, 1), min_length=1)
    artefact: float = Field(0.05, gt=0, le=1)  # the largest rise in hue, saturation and value
    draws: int | None = Field(None, ge=1, le=1000)  # of patients; unset, ten for heads and one for fine-tunes


class Cohort(Settings):
    tables: OneOrMore[str] = ()
    gdc: OneOrMore[Project] = ()
    manifest: str | None = None  # from the GDC's portal; it chooses the slides
    downloads: Literal["keep", "discard"] = "keep"
    patients_per_site: int | None = Field(None, ge=1)
    columns: Columns = Columns()
    slides: str | None = None
    features: Annotated[dict[str, str], BeforeValidator(_as_named)] = Field(default_factory=dict)
    feature_columns: OneOrMore[str] = ()
    scores: Scores = Scores()
    regions: str | None = None
    region_classes: RegionFilter = RegionFilter()
    mpp: float | None = Field(None, gt=0)
    outcomes: OneOrMore[Outcome] = ()
    slide_outcomes: OneOrMore[Outcome] = ()
    subgroups: OneOrMore[Outcome] = ()  # error rates are given by these, as well as by site
    published: dict[str, PublishedAurocs] = Field(default_factory=dict)  # shown beside ours
    simulation: Simulation | None = None

    @property
    def from_tcga(self) -> bool:
        return bool(self.gdc or self.manifest)

    @property
    def has_slides(self) -> bool:
        return bool(self.slides) or self.from_tcga

    @property
    def outcome_names(self) -> list[str]:
        return [outcome.name for outcome in (*self.outcomes, *self.slide_outcomes)]

    @property
    def patient_columns(self) -> tuple[Outcome, ...]:
        """All that has one class per patient: the outcomes, and the subgroups that are not among them."""
        return (*self.outcomes, *(one for one in self.subgroups if one.name not in self.outcome_names))

    @property
    def labelled_columns(self) -> tuple[Outcome, ...]:
        return (*self.patient_columns, *self.slide_outcomes)

    @model_validator(mode="after")
    def _has_one_kind_of_input(self) -> Self:
        if self.has_slides + bool(self.features) + bool(self.scores.columns) > 1:
            raise ValueError("a cohort takes one of slides, `features:` and `scores:`.")
        if self.scores.columns and len(self.outcome_names) != 1:
            raise ValueError("`scores:` are for one outcome. Make a cohort for each.")
        if {one.name for one in self.subgroups} & {SITE, *(one.name for one in self.slide_outcomes)}:
            raise ValueError("a subgroup has one class per patient, and `site` is always one.")
        return self

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not self.tables and not self.from_tcga:
            raise ValueError("a cohort needs `tables: [clinical.csv]` or `gdc: [TCGA-BRCA]`.")
        if self.from_tcga and self.slide_outcomes:
            raise ValueError("a TCGA cohort takes `outcomes:` only. For slide outcomes, use `tables:` alone.")
        for name in self.published.keys() - {SITE, *self.outcome_names}:
            raise ValueError(f"`published:` has '{name}'. {suggest(name, [SITE, *self.outcome_names])}")
        if self.regions and not self.has_slides:
            raise ValueError("`regions:` needs `slides:`, the folder of the slides that they outline.")
        if SITE in self.outcome_names:
            raise ValueError(f"'{SITE}' is predicted in every study. Remove it from the outcomes.")
        _refuse_repeats(self.outcome_names, "outcome")
        names = [outcome.name for outcome in self.outcomes]
        if self.simulation and not (self.has_slides and self.simulation.outcome in names):
            remedy = suggest(self.simulation.outcome, names) if self.has_slides else ""
            raise ValueError(f"`simulation:` needs slides, and one of `outcomes:` as its outcome. {remedy}")
        return self


class StudySettings(Settings):
    cohorts: dict[Annotated[str, AfterValidator(_usable_cohort_name)], Cohort] = Field(min_length=1)
    title: str = "Site audit"
    generated: bool = False  # the report then says that the data is not real
    lake: str = "data_lake"
    tiles: TileSettings = TileSettings()
    conditions: OneOrMore[Annotated[str, AfterValidator(_known_condition)]] = PAPER_CONDITIONS
    stain_target: str | None = None
    model: ModelSettings = ModelSettings()
    other_encoders: dict[str, EncoderSettings] = Field(default_factory=dict)  # under the first condition
    corrections: OneOrMore[Correction] = CORRECTIONS
    mosaics: OneOrMore[Annotated[str, AfterValidator(_known_condition)]] | None = None  # unset: the first
    execution: Literal["in_process", "processes", "celery"] = "in_process"
    folds: int = Field(3, ge=2, le=20)
    min_site_size: int = Field(20, ge=1)
    count: Literal["patients", "slides"] = "patients"  # what the comparisons between sites count
    detection: DetectionSettings | None = None
    cyclegan: CycleGanSettings = CycleGanSettings()
    services: Services = Services()
    offline: bool = False  # use the snapshots in the lake without asking for newer releases
    refresh: Refresh = Refresh()
    seed: int = Field(0, ge=0, lt=2**32)

    @property
    def has_slides(self) -> bool:
        return any(cohort.has_slides for cohort in self.cohorts.values())

    @property
    def mosaic_conditions(self) -> tuple[str, ...]:
        return self.conditions[:1] if self.mosaics is None else self.mosaics

    def is_centre(self, cohort: str, sites: int) -> bool:
        """A centre of the detection experiments has one site by design, so it has no site audit."""
        return self.detection is not None and cohort in self.detection.role_of and sites == 1

    @model_validator(mode="after")
    def _can_be_trained(self) -> Self:
        for model in (self.model, *self.other_encoders.values()) if self.model.fine_tunes else ():
            if model.encoder.lower().endswith(".onnx"):
                raise ValueError(f"{model.encoder} cannot be fine-tuned. Give a hub model or a .keras file.")
        for name in set(self.mosaic_conditions) - set(self.conditions):
            raise ValueError(f"`mosaics:` has '{name}', which is not among `conditions:`.")
        return self

    @model_validator(mode="after")
    def _names_are_distinct(self) -> Self:
        if not self.conditions:
            raise ValueError("`conditions:` is empty. Give at least one, such as `none`.")
        _refuse_repeats([*self.conditions, *self.other_encoders], "condition")
        _refuse_repeats(self.corrections, "correction")
        # Cohorts name folders, and some file systems ignore case.
        _refuse_repeats((name.lower() for name in self.cohorts), "cohort")
        if self.detection:
            self.detection.check_roles(self.cohorts)
        return self
