"""What a recipe may say about its data."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from streamsed.training.strict import Strict


class SceneSettings(Strict):
    events_per_minute: NonNegativeFloat = 14
    others_per_minute: NonNegativeFloat = 7
    snr_db: tuple[float, float] = (3, 32)
    equaliser_db: NonNegativeFloat = 4  # deviation of the random curve that colours each sound
    stretch: NonNegativeFloat = 0.25  # natural logarithm of the largest change of tempo
    band_shift: NonNegativeFloat = 2  # largest change of pitch, in bands
    sustained: tuple[str, ...] = ()  # kinds that can go on for minutes
    weights: dict[str, PositiveFloat] = Field(default_factory=dict)  # how often a class is drawn; 1 by default


class MixtureSettings(Strict):
    """Scenes drawn on the fly from a sound bank."""

    kind: Literal["mixtures"]
    batch_size: PositiveInt = 16
    clip_seconds: PositiveFloat = 10.0
    scenes: SceneSettings = SceneSettings()
    other_weight: NonNegativeFloat = 0.3  # of the loss on the bank's other kinds
    weak_weight: NonNegativeFloat = 0.1
    early_weight: NonNegativeFloat = 0.7
    positive_weight: PositiveFloat = 3.0  # at 1, short and rare sounds are learnt several times more slowly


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
