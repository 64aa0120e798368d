"""Times PSDS on clips already in memory, beside sed-scores-eval, and says how far the figures are from its.

Run scripts/install-oracles first. With --truth and --scores it also checks every metric on those real score tables.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))  # for support/

from streamsed.detection.options import StreamOptions
from streamsed.evaluation.detector_output import read_score_tables
from streamsed.evaluation.pairing import Truth
from streamsed.evaluation.psds import NAMED_SETTINGS, psds
from streamsed.evaluation.results import DEFAULT_RESAMPLES, evaluate
from support.metric_cases import NO_ORACLES, ORACLE_PYTHON, ask_reference, differences, random_case, write_case

QUICK_CLIPS = 100


def timed(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def time_random_clips(clips, class_count):
    classes = [f"class_{number}" for number in range(class_count)]
    truth, scores = random_case(0, files=clips, classes=classes)
    with tempfile.TemporaryDirectory() as folder:
        paths = write_case(Path(folder), truth, scores, classes)
        (reference,) = ask_reference([paths], NAMED_SETTINGS, events=False)
    print(f"{clips} clips of 10 s, {class_count} classes, 64 ms frames; CPU seconds of one run, without reading files")
    for name, settings in NAMED_SETTINGS.items():
        result, ours = timed(psds, truth, scores, classes, settings)
        theirs, gap = reference["seconds"][name], abs(result.value - reference["figures"][name]["overall"])
        print(
            f"{name.upper()} {result.value:.4f}: streamsed {ours:.3f} s, sed-scores-eval {theirs:.2f} s, "
            f"{theirs / ours:.0f}x as fast, difference {gap:.1e}"
        )
    _, seconds = timed(evaluate, truth, classes, scores=scores)
    print(f"Every metric, with intervals from {DEFAULT_RESAMPLES} resamples: {seconds:.2f} s")


def check_real_tables(labels, tables):
    truth = Truth(labels, label_column=None, renamed={}, skip_missing=False)
    output = read_score_tables(truth, tables, StreamOptions())
    result = evaluate(truth.labels, output.classes, scores=output.scores, resamples=0)
    (reference,) = ask_reference([(labels, tables)], NAMED_SETTINGS)
    gaps = differences(result, reference)
    print(f"{len(truth.labels)} real score tables: PSDS1 {result['psds1']:.4f}, PSDS2 {result['psds2']:.4f}")
    print(f"Largest difference from the reference scorers, over {len(gaps)} figures: {max(gaps.values()):.1e}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=1000)
    parser.add_argument("--classes", type=int, default=10)
    parser.add_argument("--quick", action="store_true", help=f"{QUICK_CLIPS} clips")
    parser.add_argument("--truth", type=Path, help="labels in DCASE's format")
    parser.add_argument("--scores", type=Path, help="a folder with a score table for each labelled file")
    arguments = parser.parse_args()
    if bool(arguments.truth) != bool(arguments.scores):
        parser.error("--truth and --scores go together")
    if ORACLE_PYTHON is None:
        sys.exit(NO_ORACLES)
    time_random_clips(QUICK_CLIPS if arguments.quick else arguments.clips, arguments.classes)
    if arguments.truth:
        check_real_tables(arguments.truth, arguments.scores)


if __name__ == "__main__":
    main()
