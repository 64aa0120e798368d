"""Fetches taggers. Nothing else in streamsed downloads anything."""

import hashlib
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path

from rich.console import Console
from rich.progress import DownloadColumn, Progress

from streamsed.detection.session import one_line
from streamsed.errors import ModelError

YAMNET_URL = (
    "https://raw.githubusercontent.com/tensorflow/tflite-support/dd3362ea685bb7ab1f7268c81ec567d3b720ae57/"
    "tensorflow_lite_support/cc/test/testdata/task/audio/yamnet_audio_classifier_with_metadata.tflite"
)
YAMNET_SHA256, YAMNET_BYTES = "10c95ea3eb9a7bb4cb8bddf6feb023250381008177ac162ce169694d05c317de", 4_126_810
MIRROR_VARIABLE = "STREAMSED_YAMNET_URL"
TIMEOUT_SECONDS = 30
HUB_FILES = ["config.json", "preprocessor_config.json", "README.md", "model*.safetensors*"]


def download_yamnet() -> bytes:
    """It stays in memory, so a failure leaves nothing behind."""
    mirror, data = os.environ.get(MIRROR_VARIABLE), b""
    remedy = f"save {YAMNET_URL} in another way, and import that file"
    console = Console(stderr=True)
    bar = Progress(*Progress.get_default_columns(), DownloadColumn(), console=console, disable=not console.is_terminal)
    try:
        with urllib.request.urlopen(mirror or YAMNET_URL, timeout=TIMEOUT_SECONDS) as response, bar:
            task = bar.add_task("YAMNet", total=YAMNET_BYTES)
            while len(data) <= YAMNET_BYTES and (piece := response.read(2**16)):
                data += piece
                bar.advance(task, len(piece))
    except (OSError, HTTPException, ValueError) as error:
        # A mirror's address may hold a password, and some errors repeat it.
        cause = getattr(error, "reason", error) if isinstance(error, OSError) else "a bad address, or a broken answer"
        raise ModelError(f"YAMNet could not be downloaded ({cause}): check the network, or {remedy}") from None
    if hashlib.sha256(data).hexdigest() != YAMNET_SHA256:
        raise ModelError(
            f"the download has the wrong SHA-256 hash, so it is not YAMNet as published: try again, or {remedy}"
        )
    return data


def download_from_hub(name: str) -> tuple[Path, str]:
    """`name` is OWNER/NAME, with @REVISION or without. Gives its folder in the hub's cache, and its commit."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import snapshot_download

    repository, _, revision = name.partition("@")
    try:
        folder = Path(snapshot_download(repository, revision=revision or None, allow_patterns=HUB_FILES))
    except Exception as error:  # its errors, and those of its HTTP client, share no narrower base
        remedy = "check the name, the network and your access, or import a folder that holds the model"
        raise ModelError(f"hf:{name} could not be downloaded ({one_line(error)[:200]}): {remedy}") from None
    return folder, folder.name
