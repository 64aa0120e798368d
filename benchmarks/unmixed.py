"""UnmixedClips as they were recorded, from whole collections that are held out of training, beside YAMNet."""

import numpy as np
from harness import RATE, STEP, run_cases, show

from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.thresholds import with_odds, with_threshold
from streamsed.importing.names import AUDIOSET_NAMES
from streamsed.recordings.scoring import score_paths
from streamsed.training.data.bank import held_out_clips
from streamsed.training.finishing.unmixed import UnmixedClips, event_counts, peaks_of
from streamsed.training.recipe_files import load_recipe

CLASSES = tuple(AUDIOSET_NAMES)
HOME_CLASSES = [label for label in load_recipe("home").classes if label not in load_recipe("home").further_classes]
FURTHER_CLASSES = ("doorbell", "scream", "music", "laughing", "phone_ring", "chirping_birds")
ALERTS = ("alarm", "baby_cry", "car_horn", "cat", "cough", "dog", "glass_break", "siren", "smoke_alarm")
HARMLESS_KINDS = ("birds", "chirping_birds", "instrument", "music", "singing")
RECALL = 0.75
ODDS = np.exp(np.arange(-4, 6.01, 0.125))  # factors on every threshold's


def unmixed_clips(shared):
    data = load_recipe("home").data
    return UnmixedClips(held_out_clips(shared.bank, data.held_out), CLASSES, data.scenes)


def report(name, clips, peaks, counts, seconds):
    """`counts` is (ODDS, clips) events for each alert. Recall is the share of the alerts' clips with a right event."""
    by_class = clips.average_precisions(peaks, [label for label in CLASSES if peaks[:, CLASSES.index(label)].any()])
    groups = {"mean_ap": HOME_CLASSES, "further_ap": FURTHER_CLASSES}
    groups = {key: [by_class[label] for label in own if label in by_class] for key, own in groups.items()}
    harmless = np.isin(clips.kinds, HARMLESS_KINDS)
    found = np.hstack([counts[label][:, clips.true[:, CLASSES.index(label)]] > 0 for label in ALERTS]).mean(1)
    false = sum(counts[label][:, harmless].sum(1) for label in ALERTS) / seconds[harmless].sum() * 3600
    own = np.abs(ODDS - 1).argmin()
    show(
        name,
        **{key: np.mean(each) for key, each in groups.items() if each},
        false_alerts_an_hour_at_recall=false[found >= RECALL].min(initial=np.inf),
        own_recall=found[own],
        own_false_alerts=false[own],
    )
    show("  AP", **{label: round(value, 2) for label, value in by_class.items()})


def models(shared):
    clips = unmixed_clips(shared)
    for model in map(load_model, shared.models):
        score_set, decoder = (
            score_paths(Engine(model), clips.paths, [each for each in CLASSES if each in model.classes]),
            model.card.decoder,
        )
        trials = {
            label: [with_threshold(decoder[label], with_odds(decoder[label].threshold, each)) for each in ODDS]
            for label in ALERTS
        }
        counts = {label: event_counts(score_set, label, own) for label, own in trials.items()}
        seconds = np.array([*score_set.durations.values()])
        report(model.name, clips, peaks_of(score_set, CLASSES), counts, seconds)
    show("clips", count=len(seconds), harmless_minutes=seconds[np.isin(clips.kinds, HARMLESS_KINDS)].sum() / 60)


def yamnet(shared):
    """Its own thresholds are all 0.5."""
    clips, peer = unmixed_clips(shared), shared.peer()
    peer.CLASSES = dict(AUDIOSET_NAMES) | peer.CLASSES
    model, sounds = peer.Yamnet(), [read_audio(path, RATE) for path in clips.paths]
    scores, thresholds = [model.scores(each, STEP) for each in sounds], with_odds(0.5, ODDS)[:, None]

    def onsets(own):
        return (np.diff(own > thresholds, prepend=False) & (own > thresholds)).sum(1)

    counts = {label: np.array([onsets(each[:, CLASSES.index(label)]) for each in scores]).T for label in ALERTS}
    report("YAMNet", clips, np.array([each.max(0) for each in scores]), counts, np.array([*map(len, sounds)]) / RATE)


if __name__ == "__main__":
    run_cases(__doc__, {"models": models, "yamnet": yamnet})
