"""Where a tuning leaves its results: the rig, its model files, the page, and what it needs to go on later."""

import hashlib
import itertools
import json
import os
from pathlib import Path

from controllers.design.genetic.selection import Numbers
from hil.errors import Mistake
from hil.files import apart, read_text, write_text
from hil.rig.editing import edit, extend
from hil.tuning.tuner import Tuner

FORMAT = 1
_MAY_CHANGE = {"budget", "goal", "stall", "tolerance", "restarts"}


class Saving:
    """Refuses at once a result that could not be written, or that would replace a file unasked."""

    def __init__(
        self, tuner: Tuner, out: Path | None, page: Path | None, in_place: bool, resume: bool, force: bool
    ) -> None:
        self._tuner, self._rig = tuner, tuner.rig.source.path
        if in_place and out:
            raise Mistake("--out writes a new rig file, and --in-place edits the old one. Give one of them.")
        self.out = out or _nearby(self._rig.with_name(f"{self._rig.stem}-tuned.toml"))
        # A result that may not go in place goes here, as do the model files of one that does.
        for number in itertools.count(2):
            if (
                not in_place
                or not any(path.exists() for path in self._targets())
                or (resume and self.progress.exists())
            ):
                break
            self.out = self.out.with_name(f"{self._rig.stem}-tuned-{number}.toml")
        self.page = page or self.out.with_suffix(".html")
        if self.out.suffix.lower() != ".toml":
            raise Mistake(f"--out {self.out}: write a name that ends in .toml.")
        self._files = dict(zip(tuner.space.files, self._targets()[1:], strict=True))
        sources = [source for trial in tuner.plan.trials for source in (trial.scenario, trial.rig)]
        texts = {Path(name).resolve(): text for source in sources for name, text in source.files.items()}
        keys = [t.keys.model_dump(exclude=_MAY_CHANGE) for t in tuner.plan.trials], tuner.rig.source.overrides
        self._digest = _digest(repr((list(texts.values()), keys, tuner.plan.keys.model_dump(exclude=_MAY_CHANGE))))
        self._written: dict[str, str] = {}
        if resume:
            self._take_up()
        elif self.progress.exists() and not force:
            raise Mistake(f"{self.progress} holds a search that can go on. Give --resume, or --force to start afresh.")
        apart(self.page, ".html")
        for path in (*self._targets(), self.page):
            if path.is_dir() or not path.absolute().parent.is_dir() or not os.access(path.absolute().parent, os.W_OK):
                raise Mistake(f"{path} cannot be written. Choose another place with --out.")
            if path.resolve() in texts:
                raise Mistake(f"{path} is one of the files that are read. Choose another --out, or give --in-place.")
            is_ours = path == self.page or (path.exists() and self._written.get(path.name) == _digest(read_text(path)))
            if path.exists() and not (force or is_ours):
                raise Mistake(f"{path} exists, and a rig may be using it. Choose another --out, or give --force.")

    @property
    def progress(self) -> Path:
        return self.out.with_suffix(".search.json")

    @property
    def rig_has_changed(self) -> bool:
        return read_text(self._rig) != self._tuner.rig.source.text(self._rig)

    def keep(self) -> None:
        state = {"format": FORMAT, "of": self._digest, "written": self._written, "search": self._tuner.search.state()}
        write_text(self.progress, json.dumps(state))

    def write(self, values: Numbers | None, in_place: bool, comment: str) -> Path | None:
        """Returns the backup, if the rig file itself was changed. A model file is never changed, but copied."""
        space, home = self._tuner.space, (self._rig if in_place else self.out).absolute().parent.resolve()
        changes, trees = ({}, {}) if values is None else space.filled(values)
        for path, tree in trees.items():
            text, target = space.files[path].fair_copy(tree), self._files[path]
            write_text(target, text)
            self._written[target.name] = _digest(text)
            changes |= dict.fromkeys(space.files[path].users, os.path.relpath(target.resolve(), home))
        if in_place:
            return edit(self._rig, changes)
        extend(self._rig, self.out, changes, comment)
        self._written[self.out.name] = _digest(read_text(self.out))
        return None

    def _targets(self) -> list[Path]:
        return [self.out, *(self.out.with_name(f"{self.out.stem}-{path.name}") for path in self._tuner.space.files)]

    def _take_up(self) -> None:
        if not self.progress.exists():
            raise Mistake(f"--resume: there is no {self.progress}. Give the same --out as before, or leave it out.")
        try:
            state = json.loads(read_text(self.progress))
            if (state["format"], state["of"]) != (FORMAT, self._digest):
                raise Mistake("--resume: the files or the options have changed since. Give --force to start afresh.")
            self._tuner.search.restore(state["search"])
            self._written = dict(state["written"])
        except (ValueError, KeyError, TypeError):
            raise Mistake(f"{self.progress} is damaged. Give --force in place of --resume, to start afresh.") from None


def _nearby(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
