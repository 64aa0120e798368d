"""What a recipe may say about its data."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from streamsed.simulation.catalogue import KINDS
from streamsed.training.strict import Strict

SLOT_FRAMES = 32  # share one of a pretrained teacher's embeddings
Share = Annotated[float, Field(ge=0, le=1)]


class SceneSettings(Strict):
    events_per_minute: NonNegativeFloat = 14
    others_per_minute: NonNegativeFloat = 7
    unlabelled_per_minute: NonNegativeFloat = 0  # they need a pretrained teacher
    snr_db: tuple[float, float] = (3, 32)
    equaliser_db: NonNegativeFloat = 4  # deviation of the random curve that colours each sound
    stretch: NonNegativeFloat = 0.25  # natural logarithm of the largest change of tempo
    band_shift: Share = 1 / 32  # largest change of pitch, as a share of the bands
    band_limited: Share = 0.2  # of the scenes; their highs or their lows are cut off
    varied: Share = 0.0  # of the recorded sounds; their resonances, contrast and colour are changed
    swelling: Share = 0.0  # of the backgrounds; they rise and fall, as traffic does
    sustained: tuple[str, ...] = ()  # kinds that can go on unbroken for minutes
    lasting: Share = 0.1  # of the scenes; a sustained sound goes on through most of each
    repeated: tuple[str, ...] = ()  # kinds that can go on for minutes, with pauses
    weights: dict[str, PositiveFloat] = Field(default_factory=dict)  # how often a kind is drawn; 1 by default
    synthetic: dict[str, Share] = Field(default_factory=dict)  # kinds to synthesise, with their share of the draws
    implies: dict[str, str] = Field(default_factory=dict)  # a class, and a broader one that covers it
    unsure: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # a kind, and those that it may or may not be

    @field_validator("synthetic")
    @classmethod
    def _can_be_made(cls, shares: dict[str, float]) -> dict[str, float]:
        if strange := sorted(set(shares) - set(KINDS)):
            raise ValueError(f"{strange[0]} cannot be synthesised: choose from {', '.join(KINDS)}")
        return shares

    def labels_of(self, kind: str) -> list[str]:
        return [kind, *filter(None, [self.implies.get(kind)])]


class MixtureSettings(Strict):
    """Scenes drawn on the fly."""

    batch_size: PositiveInt = 16
    clip_seconds: PositiveFloat = 10.0
    scenes: SceneSettings = SceneSettings()
    held_out: tuple[str, ...] = ()  # a bank's collections that are not trained on, by parts of their names
    takes: PositiveFloat = 1.0  # a factor on how many renderings are made of each clip; a short run needs fewer
    other_weight: NonNegativeFloat = 0.3  # of the loss on the bank's other kinds
    weak_weight: NonNegativeFloat = 0.1
    early_weight: NonNegativeFloat = 0.7
    edge_weight: NonNegativeFloat = 0.0  # added to that of the frames around an onset or offset, which is 1
    event_weight: NonNegativeFloat = 0.0  # of the loss on each clip's peaks, true and false
    positive_weight: PositiveFloat = 3.0  # at 1, short and rare sounds are learnt several times more slowly


class BankSettings(MixtureSettings):
    kind: Literal["mixtures"]


class OwnSettings(MixtureSettings):
    """A folder of the user's recordings. `streamsed train DATA_DIR` writes these."""

    kind: Literal["own"]
    listing: str  # a digest of the recordings and their labels
    clip_seconds: PositiveFloat = 5.12
    takes: PositiveFloat = 0.5
    keep_classes: bool = False  # those of the model that it starts from
    partial_labels: bool = False
    label_column: str | None = None
    held_out_share: float = Field(0.2, gt=0, lt=1)  # of the recordings of each class


class Subset(Strict):
    """Paths within the data set's folder."""

    labels: str
    audio: str


class Augmentation(Strict):
    shift_frames: NonNegativeFloat = 90  # deviation, in feature frames
    mixup_alpha: NonNegativeFloat = 0.2
    mask_scores: tuple[NonNegativeInt, NonNegativeInt] = (7, 30)  # least and most score frames
    filter_db: tuple[float, float] = (-4.5, 6)


class DesedSettings(Strict):
    """DESED's strong, weak and unlabelled clips, with a mean teacher."""

    kind: Literal["desed"]
    strong: Subset = Subset(
        labels="metadata/train/synthetic21_train/soundscapes.tsv", audio="audio/train/synthetic21_train/soundscapes"
    )
    weak: Subset = Subset(labels="metadata/train/weak.tsv", audio="audio/train/weak")
    unlabelled: Subset = Subset(labels="metadata/train/unlabel_in_domain.tsv", audio="audio/train/unlabel_in_domain")
    validation: Subset = Subset(
        labels="metadata/validation/synthetic21_validation/soundscapes.tsv",
        audio="audio/validation/synthetic21_validation/soundscapes",
    )
    test: Subset = Subset(labels="metadata/validation/validation.tsv", audio="audio/validation/validation")
    batch_sizes: tuple[PositiveInt, PositiveInt, PositiveInt] = (12, 12, 24)  # strong, weak, unlabelled
    clip_seconds: PositiveFloat = 10.0
    weak_validation_share: float = Field(0.1, gt=0, lt=1)
    augmentation: Augmentation = Augmentation()
    weak_weight: NonNegativeFloat = 0.5
    positive_weight: PositiveFloat = 1.0
    mean_teacher: bool = True  # without it, the unlabelled clips are of no use and are left out
    consistency_weight: NonNegativeFloat = 2.0
    teacher_decay: float = Field(0.999, ge=0, le=1)


class TutSettings(Strict):
    """One scene and one fold of TUT Sound Events 2016."""

    kind: Literal["tut"]
    scene: Literal["home", "residential_area"]
    fold: Literal[1, 2, 3, 4] = 1
    batch_size: PositiveInt = 20
    clip_seconds: PositiveFloat = 5.12
