from tests.tuning.conftest import command, evaluated, scenes  # noqa: F401
