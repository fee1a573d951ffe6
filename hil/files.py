"""Reading users' files, and writing files so that nothing is lost on the way."""

import contextlib
import os
from collections.abc import Generator, Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from hil.errors import Mistake

LARGEST_TEXT = 20_000_000
READ_SUFFIXES = {".toml", ".py", ".fis", ".fll", ".fcl", ".csv", ".sqlite"}
"""Of the files that hil reads: rigs and scenarios, users' blocks, fuzzy systems, tables and records."""


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        raise Mistake(f'{path.name} is a workbook. Save its sheet as "CSV UTF-8".')
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except OSError as error:
        raise Mistake(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Mistake(f"{path.name} is not UTF-8 text. Save it with the encoding UTF-8.") from None


def read_text(path: Path, largest: int = LARGEST_TEXT) -> str:
    with _opened(path) as file:
        text = file.read(largest + 1)
    if len(text) > largest:
        raise Mistake(f"{path.name} is larger than {largest // 1_000_000} MB.")
    return text


def pieces(path: Path, first: int, size: int) -> Generator[str, None, None]:
    """A long table in pieces of about these sizes. Each ends with a line, and outside quotes if they close soon."""
    with _opened(path) as file:
        while text := file.read(first) + file.readline(size):
            if '"' in text and text.count('"') % 2:
                for line in islice(iter(lambda: file.readline(size), ""), 100):
                    text += line
                    if line.count('"') % 2:
                        break
            yield text
            first = size


def apart(target: Path, suffix: str, *sources: Path) -> Path:
    """Where a result of the kind `suffix` goes. It may replace an earlier result, but no file that hil reads."""
    if str(target) == "-":
        raise Mistake("- would be a file of that name. For standard output, write /dev/stdout.")
    if target.is_file() and (target.suffix.lower() in READ_SUFFIXES - {suffix} or any(map(target.samefile, sources))):
        raise Mistake(f"{target} would be lost. Choose another name, such as {target.stem}-out{suffix}.")
    return target


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o666) -> Iterator[TextIO]:
    """A file that takes the place of `path` only once it is whole and on the disk."""
    if path.exists() and not path.is_file():
        with path.open("w", encoding="utf-8", newline="") as stream:
            yield stream
        return
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, mode)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    with replacing(path, mode) as file:
        file.write(text)
