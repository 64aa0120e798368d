"""The models and recipes that ship with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# The wheel holds a copy of the checkout's models/ and training/.
_ROOT = _PACKAGE / "bundled_files" if (_PACKAGE / "bundled_files").is_dir() else _PACKAGE.parent

MODELS = _ROOT / "models"
RECIPES = _ROOT / "training"
DEMO_RECORDING = MODELS / "demo.flac"
