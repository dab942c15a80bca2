"""The JSON around a saved model: strict, versioned, and sealed with a checksum."""

import hashlib
import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

from linmod import _core
from linmod.errors import LinmodError

from .format_1 import upgraded

# A part of a saved model, as JSON gives it.
State: TypeAlias = dict[str, Any]

FORMAT = "linmod"
VERSION = 2

# JSON has no such numbers, and a bare "NaN" could be the name of a level.
_MARK = "$float"
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def seal(model: State) -> str:
    """The text of a model, which is given as plain lists, dictionaries, text and numbers."""
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"linmod {_core.VERSION}",
        "checksum": _checksum(model),
        "model": _with_numbers(_strict, model),
    }
    return json.dumps(document, allow_nan=False, separators=(",", ":"))


def unseal(text: str | bytes) -> State:
    """The model in some text, in the current format, if it is whole and its version is known."""
    if not isinstance(text, str | bytes | bytearray):
        raise LinmodError(
            f"from_json() takes the text from to_json(), not {type(text).__name__}. "
            "For a file, pass its contents."
        )
    try:
        text = text.removeprefix("\ufeff") if isinstance(text, str) else text
        document = json.loads(text, object_hook=_unmarked, parse_constant=_refuse)
    except (ValueError, RecursionError) as error:
        raise LinmodError(
            f"This is not valid JSON ({error}), so the saved model is damaged or cut short. "
            "Pass the whole text from to_json(); for a file, its contents and not its name."
        ) from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise LinmodError("This JSON is not a linmod model. Pass the text from to_json().")
    version, model = document.get("version"), document.get("model")
    if type(version) is int and version > VERSION:
        raise LinmodError(
            f"The model was saved in format version {version}, which is newer than version "
            f"{VERSION}, the last that linmod {_core.VERSION} reads. Upgrade linmod."
        )
    if type(version) is not int or version < 1:
        raise damaged("it has no valid format version")
    if not isinstance(model, dict) or not _matches(model, document.get("checksum")):
        raise damaged("its contents do not match their checksum")
    with misshapen_as_damage():
        return upgraded(model) if version == 1 else model


@contextmanager
def misshapen_as_damage() -> Iterator[None]:
    """Reports what building on values of the wrong type or size can raise."""
    try:
        yield
    except KeyError as error:
        raise damaged(f"it lacks {error}") from None
    except (
        ValueError,
        TypeError,
        IndexError,
        AttributeError,
        ArithmeticError,
        RecursionError,
    ) as error:
        raise damaged(str(error).partition("\n")[0].rstrip(".")) from None


def damaged(cause: str) -> LinmodError:
    return LinmodError(
        f"The saved model is damaged or inconsistent: {cause}. "
        "Use an unchanged copy, or fit and save it again."
    )


def _checksum(model: State) -> str:
    """It survives what JSON tools do: new spacing, another order of keys, and 1 for 1.0."""
    plain = _with_numbers(lambda number: number + 0.0, model)
    canonical = json.dumps(plain, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _matches(model: State, checksum: object) -> bool:
    try:
        return checksum == _checksum(model)
    except (OverflowError, RecursionError):
        return False


def _with_numbers(convert: Callable[[float], object], value: Any) -> object:
    if isinstance(value, dict):
        return {key: _with_numbers(convert, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert(x) if type(x) is float else _with_numbers(convert, x) for x in value]
    return value if value is None or isinstance(value, str | bool) else convert(value)


def _strict(number: float) -> object:
    return number if math.isfinite(number) else {_MARK: json.dumps(number)}


def _unmarked(item: State) -> object:
    return float(item[_MARK]) if item.get(_MARK) in _NOT_FINITE else item


def _refuse(constant: str) -> None:
    raise ValueError(f"it has a bare {constant}")
