"""How well a class that is taught from five clips finds other recordings of its sound, among all the dev clips."""

import tempfile
import time
from pathlib import Path

import numpy as np
from harness import RATE, run_cases, show
from scipy.io import wavfile

from streamsed.audio.media import read_audio
from streamsed.detection.engine import Engine
from streamsed.detection.model import load_model
from streamsed.detection.options import StreamOptions
from streamsed.recordings.scoring import score_files
from streamsed.simulation.activity import active_spans
from streamsed.teaching.teach import teach

CLIPS, DRAWS = 5, 4
# The networks were trained on these, and the reference sounds hold them, as they may hold a user's sound.
KNOWN_KINDS = ("chirping_birds", "church_bells", "clapping", "cow", "keyboard_typing", "microwave")


def source(path):
    return path.name.split("__")[0]


def draws(folders, count=DRAWS):
    """A label, a kind, and clips of that kind from different recordings."""
    random = np.random.default_rng(7)
    for folder in folders:
        by_source = {source(path): path for path in random.permutation(sorted(folder.iterdir()))}
        for number in range(count):
            yield f"{folder.name}-{number}", folder.name, list(random.choice([*by_source.values()], CLIPS, False))


def as_they_are(paths, folder):
    return paths


def taught_model(name, examples, recorded=as_they_are):
    """With all the classes, so that one pass over the audio tries them all."""
    model, seconds = load_model(name), []
    for label, _, paths in examples:
        with tempfile.TemporaryDirectory() as folder:
            files = recorded(paths, Path(folder))
            began = time.perf_counter()
            model = teach(model, label, files).model
            seconds.append(time.perf_counter() - began)
    return model, float(np.median(seconds))


def clip_f1(shared, title, examples, recorded=as_they_are):
    """A clip counts as found if it has any event, at the threshold that teaching set."""
    dev, unseen = (sorted(shared.bank.glob(pattern)) for pattern in ("dev/*/*/*.opus", "unseen/*/*.opus"))
    for name in shared.models:
        model, seconds = taught_model(name, examples, recorded)
        found = score_files(Engine(model), dev + unseen, StreamOptions([label for label, _, _ in examples]))
        fired = {path: {event.label for event in each.events} for path, each in zip(dev + unseen, found, strict=True)}
        by_kind = {}
        for label, kind, paths in examples:
            tried = dev + [path for path in unseen if path.parent.name == kind]
            tried = [path for path in tried if source(path) not in map(source, paths)]
            true, said = np.array([(path.parent.name == kind, label in fired[path]) for path in tried]).T
            hits = (true & said).sum()
            figures = 2 * hits / (true.sum() + said.sum()), hits / max(1, said.sum()), hits / true.sum()
            by_kind.setdefault(kind, []).append(figures)
        f1, precision, recall = np.mean([*by_kind.values()], axis=(0, 1))
        show(f"{name}, {title}", f1=f1, precision=precision, recall=recall, seconds_to_teach=seconds)
        show("  F1 by kind", **{kind: np.mean(each, axis=0)[0] for kind, each in by_kind.items()})


def unseen_examples(shared, count=DRAWS):
    return list(draws(sorted((shared.bank / "unseen").iterdir()), count))


def unseen(shared):
    clip_f1(shared, "unseen kinds", unseen_examples(shared))


def to_and_fro(path, seconds):
    samples = read_audio(path, RATE)
    return np.resize(np.r_[samples, samples[::-1]], round(seconds * RATE)) / samples.std()


def by_phone(shared):
    """Makes a clip into a tap, a pause, a spoken word, a pause, the sound, a pause and a tap, over a background."""
    random = np.random.default_rng(0)
    talk, beds = (
        sorted(shared.bank.glob(f"train/{each}/*.opus")) for each in ("events/speech", "backgrounds/air_conditioner")
    )

    def level(samples):
        spans = (active_spans(samples, RATE) * RATE).astype(int)
        return np.concatenate([samples[start:stop] for start, stop in spans]).std()

    def record(path, folder):
        sound, speech = read_audio(path, RATE), read_audio(random.choice(talk), RATE)
        word = speech[round(active_spans(speech, RATE)[0, 0] * RATE) :][:RATE]
        taps = 5 * np.convolve(random.standard_normal(1600), np.hanning(12) / 2, "same") * np.geomspace(1, 0.01, 1600)
        pauses = [np.zeros(round(random.uniform(0.7, 2.5) * RATE)) for _ in range(3)]
        samples = np.r_[taps, pauses[0], word / level(word), pauses[1], sound / level(sound), pauses[2], taps[::-1]]
        samples += to_and_fro(random.choice(beds), len(samples) / RATE) * 10 ** (-random.uniform(20, 35) / 20)
        wavfile.write(folder / f"{path.stem}.wav", RATE, np.float32(0.03 * samples))
        return folder / f"{path.stem}.wav"

    return lambda paths, folder: [record(path, folder) for path in paths]


def phone(shared):
    clip_f1(shared, "with taps and a word", unseen_examples(shared), by_phone(shared))


def known(shared):
    examples = list(draws([shared.bank / "train" / "other" / kind for kind in KNOWN_KINDS]))
    clip_f1(shared, "kinds in the reference", examples)


def backgrounds(shared):
    """Each dev background for a minute, and a minute of digital silence."""
    examples = unseen_examples(shared, 2)
    beds = {source(path): path for path in sorted(shared.bank.glob("dev/backgrounds/*/*.opus"))}
    for name in shared.models:
        engine, events = Engine(taught_model(name, examples)[0]), []
        for samples in (np.zeros(60 * RATE), *(0.02 * to_and_fro(path, 60) for path in beds.values())):
            stream = engine.open(RATE, StreamOptions([label for label, _, _ in examples]))
            events += engine.step({stream: samples}, ending=[stream])[stream].events
        count = sum(event.offset is not None for event in events)
        show(f"{name}, backgrounds", false_alarms_per_hour_and_class=60 * count / (len(beds) + 1) / len(examples))


if __name__ == "__main__":
    run_cases(__doc__, {case.__name__: case for case in (unseen, phone, known, backgrounds)})
