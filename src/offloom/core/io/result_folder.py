"""A folder of results: it holds one study's files at a time, and none is ever lost."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from offloom.core.errors import InputError
from offloom.core.io.files import PathLike, require_folder, set_aside


@dataclass(frozen=True)
class ResultFiles:
    """The files that one kind of study writes."""

    record: str
    """The file that shows the folder to be such a study's."""
    others: Sequence[str]
    read: Callable[[Path], object]
    """Raises `InputError` for a record that offloom did not write."""

    def require_room(self, folder: PathLike) -> None:
        """Refuse a folder in which these names are taken by anything but such a study."""
        require_folder(folder)
        if (record := Path(folder, self.record)).exists():
            try:
                self.read(record)
            except InputError as error:
                raise InputError(
                    f"{folder}: holds a {self.record} that offloom cannot open ({error}); "
                    "name another folder"
                ) from None
        elif taken := [name for name in self.others if Path(folder, name).exists()]:
            raise InputError(f"{folder}: holds a {taken[0]} of its own; name another folder")

    @contextmanager
    def writing(self, folder: PathLike) -> Iterator[Path]:
        """Yield a scratch folder, whose files then take the place of the earlier study's.

        Once the record is written they do so even after an error, since it holds the results.
        """
        self.require_room(folder)
        try:
            Path(folder).mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
                try:
                    yield Path(scratch)
                finally:
                    if Path(scratch, self.record).exists():
                        self._move_in(Path(scratch), Path(folder))
        except OSError as error:
            raise InputError(
                f"{folder}: cannot be written ({error.strerror}); choose another place"
            ) from None

    def _move_in(self, scratch: Path, folder: Path) -> None:
        """The record leaves last and arrives first, so no file is ever beside another's record."""
        new = sorted(file.name for file in scratch.iterdir() if file.name != self.record)
        with filelock.FileLock(folder / ".lock"):
            set_aside(folder, [*{*self.others, *new}, self.record])
            for name in (self.record, *new):
                (scratch / name).replace(folder / name)
