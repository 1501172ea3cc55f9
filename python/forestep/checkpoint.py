"""The one file format of every trained model: safetensors with JSON metadata. Needs no torch."""

import hashlib
import itertools
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from forestep.errors import ForestepError
from forestep.files import StrPath, write_bytes

FORMAT_VERSION = 2
Arrays = dict[str, NDArray[Any]]
_SECTIONS = {"kind": str, "settings": dict, "schema": list, "scaler": dict, "info": dict}


def nest(**groups: Mapping[str, NDArray[Any]]) -> Arrays:
    """Join groups of arrays under names such as "actor.0.weight"."""
    return {f"{group}.{name}": a for group, arrays in groups.items() for name, a in arrays.items()}


def unnest(arrays: Mapping[str, NDArray[Any]], group: str) -> Arrays:
    """One of the groups that `nest` joined."""
    prefix = f"{group}."
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _checksum(header: Mapping[str, Any], tensors: Arrays) -> str:
    digest = hashlib.sha256(json.dumps([header[name] for name in _SECTIONS]).encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())
    return digest.hexdigest()


def _is_damaged(header: Mapping[str, Any], tensors: Arrays) -> bool:
    if header["format"] > 1 or "checksum" in header:
        return header.get("checksum") != _checksum(header, tensors)
    # Format 1 has no checksum, but no training leaves nothing but zeros, as a bad copy can.
    arrays = tensors.values()
    return sum(array.size for array in arrays) > 16 and not any(array.any() for array in arrays)


@dataclass
class Checkpoint:
    """A trained model. All but `tensors` is stored as JSON, so arrays there come back as lists."""

    kind: str
    tensors: Arrays
    settings: dict[str, Any] = field(default_factory=dict)
    schema: list[str] = field(default_factory=list)
    """The names of the model's inputs, in order."""
    scaler: dict[str, Any] = field(default_factory=dict)
    info: dict[str, Any] = field(default_factory=dict)
    """What else the model must remember, such as the span that it was trained on."""
    source: str = field(default="The model", compare=False)

    def save(self, path: StrPath) -> None:
        """Write the file atomically. The same model always gives the same bytes."""
        sections = json.dumps({name: getattr(self, name) for name in _SECTIONS}, default=_plain)
        header = {"format": FORMAT_VERSION, **json.loads(sections)}
        tensors = {name: np.asarray(array, order="C") for name, array in self.tensors.items()}
        metadata = {"forestep": json.dumps(header | {"checksum": _checksum(header, tensors)})}
        write_bytes(path, safetensors.numpy.save(tensors, metadata))

    @classmethod
    def load(cls, path: StrPath, kind: str | None = None) -> Self:
        """Read a model file, and refuse it unless it is of `kind`, where one is given."""
        if not Path(path).is_file():
            raise ForestepError(f"{path}: no such model file.")
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = _header(path, file.metadata() or {})
                tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except OSError as error:
            raise ForestepError(f"Cannot read {path}: {error.strerror or error}.") from error
        except (safetensors.SafetensorError, TypeError) as error:
            raise ForestepError(
                f"{path} is truncated or is no model file ({error}). "
                "Models are written by `forestep train`."
            ) from error
        if _is_damaged(header, tensors):
            raise ForestepError(
                f"{path} is damaged: it is no longer what was saved. Restore it, or train again."
            )
        if kind is not None and header["kind"] != kind:
            raise ForestepError(f"{path} holds a {header['kind']} model, not a {kind} model.")
        return cls(tensors=tensors, source=str(path), **{name: header[name] for name in _SECTIONS})

    def require_schema(self, schema: Sequence[str]) -> None:
        """Refuse inputs other than those that the model was trained on."""
        pairs = itertools.zip_longest(self.schema, schema, fillvalue="absent")
        for place, (trained, given) in enumerate(pairs, start=1):
            if trained != given:
                raise ForestepError(
                    f"{self.source} was trained on another feature schema: its feature {place} "
                    f"is {trained}, but here it is {given}."
                )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Blame the file for whatever is missing or misshapen while a model is rebuilt from it."""
        try:
            yield
        except (LookupError, TypeError, ValueError, RuntimeError) as error:
            raise ForestepError(
                f"{self.source} is damaged: {type(error).__name__}: {error}"
            ) from error


def _header(path: StrPath, metadata: Mapping[str, str]) -> dict[str, Any]:
    if "forestep" not in metadata:
        raise ForestepError(f"{path} is a safetensors file, but not a forestep model.")
    try:
        header: dict[str, Any] = json.loads(metadata["forestep"])
        if header["format"] > FORMAT_VERSION:
            raise ForestepError(
                f"{path} has model format {header['format']}, and this forestep reads up to "
                f"{FORMAT_VERSION}. Upgrade forestep to open it."
            )
        if all(isinstance(header[name], kind) for name, kind in _SECTIONS.items()):
            return header
    except (ValueError, KeyError, TypeError):
        pass
    raise ForestepError(f"{path} is damaged: its description cannot be read.")
