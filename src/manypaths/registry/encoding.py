"""How values become bytes and text in the file, without pickle. All of this is part of the format."""

import hashlib
import io
import json
import re
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from manypaths.core.errors import InputError
from manypaths.registry.database import Damaged

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Shown(str):
    """The text of a parameter that JSON cannot hold. It names the value but cannot stand in for it."""


def digest(data: Any) -> bytes:
    """A 128-bit fingerprint of a contiguous buffer."""
    return hashlib.sha256(data).digest()[:16]


def as_rows(matrix: np.ndarray) -> np.ndarray:
    """Each column as one contiguous row, in the byte order of the file, and with -0.0 as 0.0."""
    rows = np.array(matrix.T, dtype="<f8", order="C")
    rows += 0.0
    return rows


def as_microseconds(dates: Any) -> np.ndarray:
    """Dates as they are stored."""
    return np.asarray(dates, dtype="datetime64[us]").astype("<i8")


def data_hash(values: Any, dates: Any = None) -> str:
    """A fingerprint of a series or a table (periods down) and its dates, whatever the order of its columns.

    Examples
    --------
    >>> data_hash([[1, 2], [3, 4]]) == data_hash([[2.0, 1.0], [4.0, 3.0]])
    True
    """
    try:
        matrix = np.asarray(values, dtype=float)
        columns = sorted(map(digest, as_rows(matrix.reshape(len(matrix), -1))))
        calendar = b"" if dates is None else as_microseconds(dates).tobytes()
    except (TypeError, ValueError) as error:
        raise InputError(f"data_hash needs a table of numbers and, optionally, its dates: {error}.") from None
    return digest(b"".join([digest(calendar), *columns])).hex()


def from_json(text: Any) -> Any:
    """Stored JSON, where a syntax error can only mean damage."""
    try:
        return json.loads(text)
    except (TypeError, ValueError) as error:
        raise Damaged("stored text is not JSON") from error


def pack(value: Any, *, sort: bool = False) -> str:
    """A label or parameters as JSON, tagged so that a tuple comes back a tuple."""
    return json.dumps(_tagged(value), sort_keys=sort, separators=(",", ":"))


def unpack(text: str) -> Any:
    """The reverse of `pack`."""
    return _untagged(from_json(text))


def trial_key(label: Any, params: Mapping[str, Any]) -> bytes:
    """What a trial is known by when its returns cannot say."""
    return digest(pack(params or [label], sort=True).encode())


def _tagged(value: Any) -> Any:
    if isinstance(value, np.ndarray) or (isinstance(value, np.generic) and value.dtype.kind in "biufU"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {"dict": {str(name): _tagged(item) for name, item in value.items()}}
    if isinstance(value, list | tuple):
        items = [_tagged(item) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    if value is None or (isinstance(value, str | int | float) and not isinstance(value, Shown)):
        return value
    return {"text": _ADDRESS.sub("", str(value))}


def _untagged(value: Any) -> Any:
    match value:
        case {"dict": items}:
            return {name: _untagged(item) for name, item in items.items()}
        case {"tuple": items}:
            return tuple(map(_untagged, items))
        case {"text": text}:
            return Shown(text)
        case list():
            return list(map(_untagged, value))
    return value


def is_exact(value: Any) -> bool:
    """Whether unpacked parameters are the very values that were tried."""
    if isinstance(value, dict | list | tuple):
        return all(map(is_exact, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, Shown)


def pack_document(document: Mapping[str, Any]) -> bytes:
    """A result as a .npz archive: its JSON, the place of each array in it, and the arrays."""
    arrays: dict[str, Any] = {}
    places: list[tuple[str | int, ...]] = []

    def lift(value: Any, place: tuple[str | int, ...]) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.kind in "biufMmU":
            arrays[str(len(places))] = value
            places.append(place)
            return None
        if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
            return {key: lift(item, (*place, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [lift(item, (*place, index)) for index, item in enumerate(value)]
        value = value.item() if isinstance(value, np.generic) else value
        if value is None or isinstance(value, str | int | float):
            return value
        raise InputError(
            f"The result holds a {type(value).__name__} at {'.'.join(map(str, place))!r} that cannot be stored. "
            "Pass result.to_dict(arrays=True)."
        )

    text = json.dumps({"document": lift(document, ()), "arrays": places})
    archive = io.BytesIO()
    np.savez_compressed(archive, json=np.frombuffer(text.encode(), np.uint8), **arrays)
    return archive.getvalue()


def unpack_document(body: bytes) -> dict[str, Any]:
    """The reverse of `pack_document`."""
    try:
        with np.load(io.BytesIO(body), allow_pickle=False) as archive:
            stored = json.loads(archive["json"].tobytes())
            for number, place in enumerate(stored["arrays"]):
                holder = stored["document"]
                for step in place[:-1]:
                    holder = holder[step]
                holder[place[-1]] = archive[str(number)]
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, OSError, RuntimeError, TypeError, ValueError):
        raise Damaged("a stored result fails its checksum") from None
    return dict(stored["document"])
