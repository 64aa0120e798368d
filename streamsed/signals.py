"""The signals that ask a command to stop."""

import signal

# A closed terminal sends SIGHUP, which Windows does not have.
STOP_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))
