"""Fusions against their members: fitted on one half of the dev scenes, and measured on the other.

The halves are those of `streamsed fuse --hold-out 0.5`.
"""

import argparse
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from harness import RATE, Shared, cpu_seconds, show

from streamsed.detection.card_text import table
from streamsed.detection.engine import Engine
from streamsed.detection.model import bundled_models, load_model
from streamsed.detection.options import RunOptions
from streamsed.evaluation.event_metrics import EventCounts
from streamsed.evaluation.pairing import Truth
from streamsed.fusing.fitting import WEIGHTINGS, FitProblem, fit_alone, fit_together, score_networks, split_files
from streamsed.fusing.merging import merge_cards, merge_graphs, prepare_models
from streamsed.recordings.labelled import labelled_recordings

SCENES_IN_AN_HOUR = 120
RUN_SECONDS = 30
RESAMPLES = 500


def fitted(cards, score_sets, problem):
    """As `streamsed fuse` does it: each model alone, and then all together."""
    alone = [fit_alone(card, own, problem) for card, own in zip(cards, score_sets, strict=True)]
    return (
        alone
        if len(cards) == 1
        else [*alone, fit_together(cards, [score_set for own in score_sets for score_set in own], problem)]
    )


def gain_interval(fused, member, truth):
    """Of the member's ER less the fusion's, over resamples of the scenes that both share."""
    counts = [EventCounts(truth, fit.events(truth), fit.scored) for fit in (member, fused)]
    draws = np.random.default_rng(0).multinomial(len(truth), np.full(len(truth), 1 / len(truth)), RESAMPLES)
    rates = np.array([[each.figures(draw).overall["segment_er"] for each in counts] for draw in draws])
    return "{:+.3f} to {:+.3f}".format(*np.quantile(rates[:, 0] - rates[:, 1], [0.025, 0.975]))


def fit_seconds(cards, score_sets, problem, truth):
    """For the scenes over and over, to an hour."""
    scenes = {f"{number}": scene for number, scene in enumerate(np.resize(list(truth), SCENES_IN_AN_HOUR))}

    def lengthened(score_set):
        stretches = {stretch.file: stretch for stretch in score_set.stretches}
        durations = {name: score_set.durations[scene] for name, scene in scenes.items()}
        return replace(
            score_set, stretches=[replace(stretches[scenes[name]], file=name) for name in scenes], durations=durations
        )

    problem = replace(problem, truth={name: truth[scene] for name, scene in scenes.items()})
    score_sets = [list(map(lengthened, own)) for own in score_sets]
    began = time.process_time()
    fitted(cards, score_sets, problem)[-1].evaluation(problem.truth, {})
    return time.process_time() - began


def run_seconds(model, running, sound):
    def hear(engine):
        stream = engine.open(RATE, patient=True)
        engine.step({stream: sound}, ending=[stream])

    return cpu_seconds(partial(hear, Engine(model, running)))


def parsed():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("shared", type=Path, help=Shared.__doc__)
    add("groups", nargs="*", metavar="MODEL[,MODEL...]", help="to fuse, or one alone (default: the bundled models)")
    add("--hop", type=float, help="as for `streamsed fuse`, and so are the next two")
    add("--objective", choices=("er", "f1"), default="er")
    add("--weights", choices=WEIGHTINGS)
    add("--scenes", type=int, help="use only so many, for a quick trial")
    add("--no-timing", action="store_true")
    return parser.parse_args()


def main():
    arguments = parsed()
    shared, running = Shared(arguments.shared), RunOptions("cpu", hop_seconds=arguments.hop, files=True)
    groups = [group.split(",") for group in arguments.groups] or [bundled_models()]
    models = {name: load_model(name) for group in groups for name in group}
    models = dict(zip(models, prepare_models(list(models.values())), strict=True))
    truth = Truth(shared.bank / "dev_scenes" / "labels.tsv", None, {}, skip_missing=False)
    truth.labels = dict(list(truth.labels.items())[: arguments.scenes])
    recordings = labelled_recordings(truth, shared.bank / "dev_scenes" / "audio", truth.classes)
    score_sets = {name: score_networks(model, recordings, running, truth.skip) for name, model in models.items()}

    rows, timings = {}, []
    for group in groups:
        members, own_scores = [models[name] for name in group], [score_sets[name] for name in group]
        cards = [model.card for model in members]
        labels = merge_cards(cards).on_by_default
        fitted_on, held_out = split_files(truth.labels, 0.5, labels)
        problem = FitProblem(
            fitted_on, labels, arguments.objective, [arguments.weights] if arguments.weights else WEIGHTINGS
        )
        fits, names = fitted(cards, own_scores, problem), [card.name for card in cards]
        figures = [fit.figures(held_out).overall for fit in fits]
        cells = [[f"{each[key]:.3f}" for key in ("segment_er", "segment_f1")] for each in figures]
        rows |= {name: [*own, "", ""] for name, own in zip(names, cells, strict=False)}
        if len(group) > 1:
            fused, name = fits[-1], " + ".join(names)
            best = fits[np.argmin([each["segment_er"] for each in figures[:-1]])]
            weights = " ".join(f"{fused.weight(place):.2f}" for place in range(len(group)))
            rows[name] = [*cells[-1], f"{weights} ({fused.weighting})", gain_interval(fused, best, held_out)]
            timings.append((name, members, fused.card, partial(fit_seconds, cards, own_scores, problem, truth.labels)))
    headings = ["model", "segment ER", "segment F1", "weights", "ER gained on the best member, 95 %"]
    print(table([headings, *([name, *row] for name, row in rows.items())]))

    sound = shared.sound(RUN_SECONDS)
    for name, members, card, fit_an_hour in [] if arguments.no_timing else timings:
        fused = run_seconds(replace(members[0], card=card, proto=merge_graphs(members, card)), running, sound)
        apart = sum(run_seconds(model, running, sound) for model in members)
        show(name, seconds_to_fit_an_hour=fit_an_hour(), real_time=RUN_SECONDS / fused, cost_over_members=fused / apart)


if __name__ == "__main__":
    main()
