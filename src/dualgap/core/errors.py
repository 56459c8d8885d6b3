"""The errors and warnings that dualgap gives. Each message names the cause."""

import sys
import warnings
from importlib import import_module
from types import ModuleType


class DualgapError(Exception):
    """An error whose message is all that the user needs: the command prints no traceback."""


class InputError(DualgapError, ValueError):
    """Data, text or a file that cannot be used as it is."""


class ParameterError(InputError, TypeError):
    """A parameter outside its range. Like scikit-learn's, it is a ValueError and a TypeError."""


class MissingExtraError(DualgapError, ImportError):
    """An optional dependency that is not installed."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {module.partition('.')[0]}, which the '{extra}' extra installs: "
            f"run pip install '.[{extra}]' in dualgap's source folder."
        ) from error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, naming the first line of the call stack that is outside dualgap."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("dualgap."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
