"""The failures that users see. Each message gives the place, the value, the limit and a fix."""


class NeuralPomError(Exception):
    """A failure that the command line prints without a traceback."""

    exit_code = 1


class InputError(NeuralPomError):
    """A config, file, option or device choice that cannot be used."""

    exit_code = 2


class RunError(NeuralPomError):
    """Work that started on good input and could not finish."""
