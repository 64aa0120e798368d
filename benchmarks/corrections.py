"""What one Wrong does to the repeats of a false alarm and to the label's true events, and what corrections cost."""

import time
from collections import defaultdict
from itertools import product

import numpy as np
from harness import RATE, run_cases, show
from scipy.signal import fftconvolve

from streamsed.audio.media import read_audio
from streamsed.detection import corrections
from streamsed.detection.corrections import Corrections, LabelCorrections
from streamsed.detection.embedding_space import EmbeddingSpace, quantise
from streamsed.detection.engine import Engine
from streamsed.detection.event_embeddings import EventEmbedder, embed_events
from streamsed.detection.gate import NEVER_HELD_BACK, HoldBackGate
from streamsed.detection.model import load_model
from streamsed.detection.recent_frames import RecentFrames
from streamsed.simulation.activity import active_spans

HOMES, REPEATS, LEAD_SECONDS = 3, 4, 3
SHIFTS = (-0.04, -0.02, -0.01, 0, 0.01, 0.02, 0.04)  # of MIN_SIMILARITY
# A clip of the kind on the left may well hold the sound on the right, which is then no false alarm.
AKIN = {
    "dog_whine_howl": {"dog"},
    "singing": {"speech", "music"},
    "shout": {"speech", "scream"},
    "vocal_noise": {"speech"},
    "beeper": {"alarm"},
    "phone_ring": {"alarm", "music"},
    "door_wood_creaks": {"door"},
    **{kind: {"music"} for kind in ("instrument", "drums", "street_music")},
}


class Places:
    """Each is a background and, three times in four, a measured room. The first few are the homes."""

    def __init__(self, bank):
        self.random = np.random.default_rng(0)
        rooms = [read_audio(path, RATE) for path in sorted(bank.glob("dev/rooms/*.flac"))]
        self.rooms = [room[np.abs(room).argmax() :] for room in rooms]
        beds = self.random.permutation(sorted(bank.glob("dev/backgrounds/*/*.opus")))[:60]
        self.beds = [read_audio(path, RATE) for path in beds]

    def elsewhere(self):
        return self.random.integers(HOMES, len(self.beds))

    def play(self, samples, place):
        """6 to 30 dB over the background, with a peak from -30 to -2 dBFS."""
        spans = ((active_spans(samples, RATE) + LEAD_SECONDS) * RATE).astype(int)
        sound, bed, random = np.pad(samples, (LEAD_SECONDS * RATE, RATE)), self.beds[place], self.random
        if place % 4:
            sound = fftconvolve(sound, self.rooms[7 * place % len(self.rooms)])[: len(sound)]
        sound /= np.concatenate([sound[start:stop] for start, stop in spans]).std()
        bed = np.resize(np.roll(np.r_[bed, bed[::-1]], random.integers(len(bed))), len(sound)) / bed.std()
        sound += bed * 10 ** (-random.uniform(6, 30) / 20)
        return np.float32(sound / np.abs(sound).max() * 10 ** (random.uniform(-30, -2) / 20))


def gated(judge, update, label):
    """The label's onsets once they are through the gate, for each shift."""
    frames, shipped = RecentFrames(), corrections.MIN_SIMILARITY
    frames.push(update)
    for shift in SHIFTS:
        corrections.MIN_SIMILARITY = shipped + shift
        events = HoldBackGate(judge, frames).push([each for each in update.events if each.label == label], ended=True)
        corrections.MIN_SIMILARITY = shipped
        yield [each for each in events if each.offset is None]


def repeats(shared):
    for name in shared.models:
        model, places = load_model(name), Places(shared.bank)
        space = EmbeddingSpace.of(model)
        engine, labels = Engine(model, embed=frozenset([space.member])), model.card.on_by_default

        def hear(samples, place, engine=engine, places=places):
            stream = engine.open(RATE, patient=True)
            return engine.step({stream: places.play(samples, place)}, ending=[stream])[stream]

        paths = sorted([*shared.bank.glob("dev/events/*/*.opus"), *shared.bank.glob("dev/other/*/*.opus")])
        wrongs, stopped, played = defaultdict(list), [], 0
        for number, path in enumerate(paths):
            samples, kind, home = read_audio(path, RATE), path.parent.name, number % HOMES
            false = {}  # the longest of each label
            found = embed_events(space, labels, hear(samples, home))
            for event, vectors in sorted(found, key=lambda each: each[0].offset - each[0].onset):
                if event.offset > LEAD_SECONDS and event.label not in {kind, NEVER_HELD_BACK, *AKIN.get(kind, ())}:
                    false[event.label] = space.from_bytes(quantise(vectors).tobytes())
            again = [hear(samples, places.elsewhere()) for _ in range(REPEATS if false else 0)]
            for label, vectors in false.items():
                judge = Corrections(space, {label: LabelCorrections(space, label, {"wrong": vectors}, {})})
                wrongs[label].append((judge, home))
                played += len(again)
                for update in again:
                    update.events[:] = _during_the_sound(update.events)
                    if any(event.label == label for event in update.events):
                        stopped.append([all(e.held_back for e in own) for own in gated(judge, update, label)])
        kept = defaultdict(list)  # by correction, and by whether the true event is in its home
        for path, home in product((path for path in paths if path.parent.name in wrongs), range(HOMES)):
            update, label = hear(read_audio(path, RATE), home), path.parent.name
            starts = {event.onset for event in update.events if event.label == label and event.offset is None}
            for judge, own_home in wrongs[label] if starts else ():
                shifted = gated(judge, update, label)
                passed = [[not e.held_back for e in own if e.onset in starts][: len(starts)] for own in shifted]
                kept[judge, home == own_home] += zip(*passed, strict=True)
        count = sum(map(len, wrongs.values()))
        show(name, false_alarms=count, repeats=played, repeats_that_raise_the_label=len(stopped))
        shares = {
            at_home: np.mean([np.mean(own, 0) for (_, same), own in kept.items() if same == at_home], 0)
            for at_home in (False, True)
        }
        for at, shift in enumerate(SHIFTS):
            show(
                f"  MIN_SIMILARITY {corrections.MIN_SIMILARITY + shift:.2f}{'' if shift else ', as shipped'}",
                held_back=np.mean(stopped, 0)[at],
                true_kept_elsewhere=shares[False][at],
                true_kept_in_the_same_room_and_background=shares[True][at],
            )


def _during_the_sound(events):
    """Without the events that the background raised before it."""
    kept, opened = [], {}
    for event in events:
        if event.offset is None:
            opened[event.label] = event
        elif event.offset > LEAD_SECONDS:
            kept += [opened[event.label], event]
    return kept


class Watch:
    """A live stream as `listen` runs it: with no embeddings if `by_label` is None."""

    def __init__(self, model, space, by_label):
        self.engine = Engine(model, embed=by_label is not None and frozenset([space.member]))
        self.stream, self.frames = self.engine.open(RATE), RecentFrames()
        self.gate = by_label is not None and HoldBackGate(Corrections(space, by_label), self.frames)
        self.embedder = EventEmbedder(space, self.frames, self.stream.labels)
        self.cpu_seconds, self.fed, self.delays, self.keys = 0.0, 0, defaultdict(list), {}

    def feed(self, blocks):
        began = time.process_time()
        for block in blocks:
            update = self.engine.step({self.stream: block})[self.stream]
            events, self.fed = update.events, self.fed + len(block)
            if self.gate:
                self.frames.push(update)
                events = self.gate.push(events, ended=False)
                for event in events:
                    if event.offset is None:
                        self.keys[event.label] = event
                    self.embedder.follow(self.keys[event.label], event)
                self.embedder.collect(ended=False)
            for event in events:
                if event.offset is None:
                    self.delays[event.label].append(self.fed / RATE - event.onset)
        self.cpu_seconds += time.process_time() - began


def cost(shared):
    """The dev scenes in blocks of 80 ms, with 200 corrections of 16 vectors among all labels but speech."""
    for name in shared.models:
        model, random = load_model(name), np.random.default_rng(0)
        space, labels = EmbeddingSpace.of(model), [each for each in model.card.on_by_default if each != "speech"]
        by_label = {}
        for at, label in enumerate(labels):
            data = [random.bytes(16 * space.dimensions) for _ in range(at, 200, len(labels))]
            by_label[label] = LabelCorrections(space, label, {str(each): space.from_bytes(each) for each in data}, {})
        bare, none, many = watches = [Watch(model, space, each) for each in (None, {}, by_label)]
        for seconds in shared.sound(600).reshape(-1, 25, RATE * 2 // 25):  # in turns, so that all meet the same load
            for watch in watches:
                watch.feed(seconds)
        delays = [np.median([each for label in labels for each in watch.delays[label]]) for watch in (bare, many)]
        show(
            name,
            over_no_corrections=many.cpu_seconds / none.cpu_seconds,
            over_no_embeddings=many.cpu_seconds / bare.cpu_seconds,
            speech_delay_unchanged=bare.delays["speech"] == many.delays["speech"],
            added_delay_of_corrected=delays[1] - delays[0],
        )


if __name__ == "__main__":
    run_cases(__doc__, {case.__name__: case for case in (repeats, cost)})
