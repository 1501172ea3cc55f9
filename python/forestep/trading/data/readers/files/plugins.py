"""Reader plugins: they get the first say on every file."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from forestep import registry
from forestep.errors import ForestepError, PluginError, blame
from forestep.notes import Kind, Note
from forestep.params import Configurable
from forestep.tables import is_frame
from forestep.trading.data.bars import Bars


class Reader(Configurable):
    """Base of plugins that read a file format of their own."""

    def accepts(self, path: Path) -> bool:
        """Whether this reader knows the file. It is asked about every file, so be quick."""
        raise NotImplementedError

    def read(self, path: Path) -> Any:
        """The file's bars: a frame, which is checked and cleaned like any table, or else finished
        `Bars`, or a mapping from symbol to `Bars`."""
        raise NotImplementedError


class Readers:
    """The installed readers, or the one that the user chose. A broken one stops no other."""

    def __init__(self, chosen: str | Reader | None) -> None:
        self.notes: list[str] = []
        self._chosen = chosen is not None
        if isinstance(chosen, Reader):
            self._readers = {type(chosen).__name__: chosen}
        elif chosen is not None:
            self._readers = {chosen: registry.create("reader", chosen)}

    @cached_property
    def _readers(self) -> dict[str, Reader]:
        """Loaded for the first file: a frame needs none."""
        readers = {}
        for name in registry.installed().names("reader"):
            try:
                readers[name] = registry.create("reader", name)
            except ForestepError as error:
                text = f"The reader {name} failed to load: {error}"
                self.notes.append(Note(text, Kind.PLUGIN_FAILED, name))
        return readers

    def claim(self, path: Path) -> str | None:
        """The name of the reader that takes a file."""
        if self._chosen:
            return next(iter(self._readers))
        claims = []
        for name, reader in list(self._readers.items()):
            try:
                with blame(f"The reader {name}"):
                    claims += [name] if reader.accepts(path) else []
            except ForestepError as error:
                self.notes.append(Note(str(error), Kind.PLUGIN_FAILED, name))
                del self._readers[name]
        if len(claims) > 1:
            raise PluginError(
                f"{path}: the readers {' and '.join(claims)} both accept it. Choose with --reader."
            )
        return claims[0] if claims else None

    def read(self, name: str, path: Path) -> Any:
        """A frame, or a mapping from symbol to bars."""
        with blame(f"The reader {name}"):
            answer = self._readers[name].read(path)
        if isinstance(answer, Bars):
            return {answer.symbol: answer}
        if is_frame(answer) or (
            isinstance(answer, Mapping) and all(isinstance(bars, Bars) for bars in answer.values())
        ):
            return answer
        raise PluginError(
            f"The reader {name} returned {type(answer).__name__}, not a frame, Bars or a mapping "
            "from symbol to Bars."
        )
