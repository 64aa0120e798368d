"""The one family of errors. A message is a single line that names the cause and the remedy."""


class StreamsedError(Exception):
    """Anything that a user can put right."""


class UsageError(StreamsedError):
    """Arguments that make no sense together."""


class AudioError(StreamsedError):
    """A file, device, stream or array that gives no usable sound."""


class ModelError(StreamsedError):
    """A model that cannot be found, opened or run."""


class SettingsError(StreamsedError):
    """A wrong option, settings file or recipe."""


class DataError(StreamsedError):
    """Labels, scores or training data that cannot be used."""
