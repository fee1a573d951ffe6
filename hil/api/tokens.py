"""Who may operate a rig: named tokens with roles, in its data folder. Only their digests are listed."""

import contextlib
import fcntl
import hashlib
import json
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from hil import folders
from hil.errors import Mistake
from hil.files import replacing
from hil.formats import saved_in

Role = Literal["viewer", "operator", "engineer"]
ROLES: tuple[Role, ...] = get_args(Role)
FORMAT = 1
FILE = "tokens.json"
OWNER = "owner"


class Holder(NamedTuple):
    name: str
    role: Role

    def may(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


class Tokens:
    """Each look-up reads the list, so a token that is removed ends at once."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._list, self._owners = folder, folder / FILE, folder / folders.TOKEN

    def make_first(self) -> None:
        """The owner's token is an engineer's, and is kept as it is, for the commands on this machine."""
        self._folder.mkdir(parents=True, exist_ok=True)
        if not (self._owners.exists() and self._owners.read_text().strip()):
            with replacing(self._owners, 0o600) as file:
                self._hand_over(file.fileno())
                file.write(secrets.token_urlsafe(32))

    def holder(self, token: str) -> Holder | None:
        with contextlib.suppress(FileNotFoundError):
            if token and secrets.compare_digest(_digest(token), _digest(self._owners.read_text().strip())):
                return Holder(OWNER, "engineer")
        return self._listed().get(_digest(token))

    def holders(self) -> list[Holder]:
        return [*[Holder(OWNER, "engineer")] * self._owners.exists(), *self._listed().values()]

    def add(self, name: str, role: Role) -> str:
        """Returns the token, which cannot be had again."""
        if not re.fullmatch(r"\w[\w.@-]{0,63}", name):
            raise Mistake(f"{name!r} cannot name a token. Use up to 64 letters, digits and . _ @ -")
        token = secrets.token_urlsafe(32)
        with self._editing() as listed:
            if name.casefold() in (OWNER, *(holder.name.casefold() for holder in listed.values())):
                raise Mistake(f"there is a token called {name!r} already. Remove it first, or choose another name.")
            listed[_digest(token)] = Holder(name, role)
        return token

    def remove(self, name: str) -> None:
        """The owner's is replaced by a new one."""
        if name == OWNER:
            self._owners.unlink(missing_ok=True)
            return self.make_first()
        with self._editing() as listed:
            if not (digests := [digest for digest, holder in listed.items() if holder.name == name]):
                raise Mistake(f"there is no token called {name!r}. hil token list shows them.")
            del listed[digests[0]]
        return None

    def _hand_over(self, descriptor: int) -> None:
        """What root writes must stay readable by the service."""
        if os.geteuid() == 0:
            os.fchown(descriptor, self._folder.stat().st_uid, -1)

    def _listed(self) -> dict[str, Holder]:
        with saved_in(self._list, FORMAT, "Only the owner's token works until it is moved.", FILE) as saved:
            tokens = saved["tokens"] if saved else ()
            return {t["sha256"]: Holder(t["name"], ROLES[ROLES.index(t["role"])]) for t in tokens}

    @contextlib.contextmanager
    def _editing(self) -> Iterator[dict[str, Holder]]:
        self.make_first()
        with self._owners.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield (listed := self._listed())
            tokens = [holder._asdict() | {"sha256": digest} for digest, holder in listed.items()]
            with replacing(self._list, 0o600) as file:
                self._hand_over(file.fileno())
                json.dump({"format": FORMAT, "tokens": tokens}, file, indent=1)


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
