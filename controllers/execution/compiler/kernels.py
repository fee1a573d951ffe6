"""Compiles kernels, once for each kind, and keeps them in the user's cache folder."""

import contextlib
import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba import types

from controllers.execution import kinds
from controllers.execution.compiler import loops, reach, view
from controllers.execution.expressions.operations import evaluate
from controllers.execution.program import Kernel

compiled: list[str] = []
"""The kernels that this process had to compile, because the cache did not hold them."""

announce: Callable[[str], None] = lambda _: None  # noqa: E731
"""Called with each such kernel's name, so that a first start can show its progress."""

_RUN = types.int64(
    *(types.int64[:, ::1], types.int64[::1], types.float64[:, ::1]),
    *(types.float64, types.int64, types.int64, types.float64[:, ::1], types.int64),
)
_RUN_PACKS = types.int64(
    *(types.int64[:, ::1], types.int64[:, ::1], types.int64[::1], types.float64[:, ::1], types.float64[:, ::1]),
    *(types.float64, types.int64, types.int64, types.float64[:, ::1]),
)


class CompileError(ValueError):
    """A user's step function is not one that Numba can compile."""


@cache
def kernel_code(kernel: Kernel | None) -> Any:
    """The cfunc of a block's step or track, or, for None, of the expression operations."""
    loop, digest, names = _loop_of(kernel, types.float64, {})
    try:
        return _cfunc(_name(kernel), loop, digest, names)
    except Exception as error:
        if kernel is None or not kinds.is_users(kernel.function.__module__):
            raise
        raise CompileError(_explained(Path(kernel.function.__code__.co_filename), str(error))) from error


@cache
def packed_code(kernel: Kernel | None) -> Any:
    """The same for a pack of lanes, or None if the function does something that packs cannot."""
    from controllers.execution.compiler import pack

    # A step's own `try` would hide that its lanes have parted.
    if kernel and any(helper.__code__.co_exceptiontable for helper in reach.reached(kernel.function)):
        return None
    loop, digest, names = _loop_of(kernel, pack.PACK, pack.STAND_INS)
    names["_ran"] = _inlined(_copy(loops.ran_or_raised, digest, names), False)
    # Finding out takes as long as compiling, so a refusal is cached too.
    refusal = _cache_folder() / f"{digest}.unpacked"
    if refusal.exists():
        return None
    wrapped = {"loop": _inlined(_copy(loop, digest, names), False), "SLOT": pack.PACK}
    try:
        return _cfunc(f"{_name(kernel)} for many lanes", loops.on_pack, digest, vars(loops) | wrapped)
    except Exception:
        refusal.touch()
        return None


def packing_is_cached(kernel: Kernel | None) -> bool:
    """Whether `packed_code` has been here before, and so has nothing to compile."""
    return (_cache_folder() / f"{_packed_digest(kernel)}.lock").exists()


@cache
def _packed_digest(kernel: Kernel | None) -> str:
    from controllers.execution.compiler import pack

    return _loop_of(kernel, pack.PACK, pack.STAND_INS)[1]


@cache
def clock_code() -> Any:
    return _cfunc("the clock of many lanes", loops.spread_clock, _digest(loops.spread_clock), dict(vars(loops)))


@cache
def scan_loop() -> Any:
    return _outer_loop("scan", loops.run_scans, _RUN, {})


@cache
def pack_loop() -> Any:
    return _outer_loop("scan for many lanes", loops.run_packs, _RUN_PACKS, {"run_scans": scan_loop()})


def offline_code(function: Callable[..., Any], signature: str) -> Any:
    """A plain function that no scan runs, with the helpers that it calls, for a signature in Numba's spelling."""
    names = _jitted(function, _digest(function), False, {}).py_func.__globals__
    return _outer_loop(function.__name__.strip("_").replace("_", " "), function, signature, names)


def _outer_loop(name: str, loop: Any, signature: Any, values: dict[str, Any]) -> Any:
    with _our_cache(), _one_at_a_time(digest := _digest(loop)):
        copy = _copy(loop, digest, vars(loops) | values)
        code = numba.njit(signature, cache=True, nogil=True, error_model="numpy")(copy)
    if code.stats.cache_misses:
        _note_compiled(name)
    return code


def _name(kernel: Kernel | None) -> str:
    return Path(kernel.function.__code__.co_filename).stem if kernel else "expressions"


def _loop_of(kernel: Kernel | None, number: Any, stand_ins: dict[int, Any]) -> tuple[Any, str, dict[str, Any]]:
    """The loop over lanes that a kernel needs, with its digest and the globals that make it this kernel's."""
    names = dict(vars(loops))
    if kernel is None:
        loop, digest = loops.operate_lanes, _digest(loops.operate_lanes, number)
        names["evaluate"] = _jitted(evaluate, digest, False, dict(stand_ins))
    else:
        function = kernel.function
        loop = loops.track_lanes if function.__name__ == "track" else loops.step_lanes
        checked = kinds.is_users(function.__module__) or bool(os.environ.get("HIL_CHECK_BOUNDS"))
        digest = _digest(function, kernel.scalars, kernel.arrays, kernel.sees_bad, kernel.results, checked, number)
        names |= {
            "function": _jitted(function, digest, checked, dict(stand_ins)),
            "view": view.viewer(view.View(f"block_{digest}", kernel, number)),
            "doubt_in": view.result_checker(kernel.results or ()),
            "FEEDS": 4 + 3 * len(kernel.arrays),
            "SEES_BAD": kernel.sees_bad,
            "SCALAR_RESULTS": kernel.results is not None,
        }
    for helper in reach.reached(loop)[1:]:
        if helper.__module__ == loops.__name__:
            is_own = {"function", "evaluate"} & reach.names_in(helper)
            names[helper.__name__] = _inlined(_copy(helper, digest, names), False) if is_own else _common(helper)
    return loop, digest, names


@cache
def _common(helper: FunctionType) -> Any:
    """A part of the loops that is the same for every kernel, and so is compiled only once."""
    return _jitted(helper, _digest(helper), False, {})


def _cfunc(name: str, loop: Any, digest: str, names: dict[str, Any]) -> Any:
    with _our_cache(), _one_at_a_time(digest):
        code = numba.cfunc(view.KERNEL, cache=True, error_model="numpy")(_copy(loop, digest, names))
    if not code.cache_hits:
        _note_compiled(name)
    return code


def _note_compiled(name: str) -> None:
    compiled.append(name)
    announce(name)


def _jitted(function: Any, digest: str, checked: bool, done: dict[int, Any]) -> Any:
    """A function and its helpers as Numba functions. The originals stay plain Python.

    `done` has, by its identity, what takes the place of each global that has been dealt with.
    """
    if id(function) not in done:
        names = dict(function.__globals__)
        done[id(function)] = _inlined(_copy(function, digest, names), checked)
        for name in reach.own_names(function):
            value = function.__globals__.get(name)
            if helper := reach.helper_in(value):
                names[name] = _jitted(helper, digest, checked, done)
            elif id(value) in done:
                names[name] = done[id(value)]
    return done[id(function)]


def _inlined(function: FunctionType, checked: bool) -> Any:
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}
    return numba.njit(function, error_model="numpy", boundscheck=checked, **options)


def _copy(function: Any, digest: str, names: dict[str, Any]) -> FunctionType:
    """The function with other globals, under a name that changes whenever its code could."""
    # Cached code is loaded by importing the module that it names, so that must be one that always exists.
    names["__name__"] = loops.__name__
    copy = FunctionType(function.__code__, names, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy


def _digest(function: Any, *more: object) -> str:
    return reach.digest(function, *more, _engine())


@cache
def _engine() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


@cache
def _cache_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hil"
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    if os.access(folder, os.W_OK):
        return folder
    # Without a writable cache every start compiles, which is slow and otherwise harmless.
    _scratch.append(tempfile.TemporaryDirectory(prefix="hil-"))
    return Path(_scratch[0].name)


_scratch: list[tempfile.TemporaryDirectory[str]] = []


@contextlib.contextmanager
def _our_cache() -> Iterator[None]:
    """Numba's cache folder is a global, and the program that imports us may have its own."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(_cache_folder())
    try:
        yield
    finally:
        numba.config.CACHE_DIR = theirs


@contextlib.contextmanager
def _one_at_a_time(digest: str) -> Iterator[None]:
    """Of processes that start together, one compiles and the others wait for it. None waits once that is done."""
    with (_cache_folder() / f"{digest}.lock").open("a") as lock:
        if is_new := lock.tell() == 0:
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
        lock.write("compiled\n" * is_new)


def _explained(file: Path, message: str) -> str:
    """The line and the cause, out of Numba's pages of report."""
    message = re.sub(r"\x1b\[\d+m", "", message)
    place = re.search(rf'{re.escape(file.name)}", line (\d+)', message)
    causes = [line for line in message.splitlines() if line.strip() and not line.startswith("Failed in")]
    cause = causes[0].strip() if causes else "Numba gave no reason"
    if field := re.search(r"(?:Unknown attribute '|resolve setattr: \(block_\w+\)\.)(\w+)", message):
        cause = f"there is no field {field[1]!r}. Declare it in Settings, in `results` or in `memory`"
    return f"{file.name}{f', line {place[1]}' if place else ''}: cannot be compiled: {cause}"
