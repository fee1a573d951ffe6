"""Lays each device's profile under a rig's tables. The rig's own keys always win."""

import re
from typing import Any

from controllers.execution.expressions.syntax import nearest
from drivers.protocols import SCHEMES, scheme_of
from hil.errors import Mistake
from hil.rig.profile import Profile, read_profile, shipped_path
from hil.rig.review import Review
from hil.rig.sections import MAIN_GROUP
from hil.rig.source import Source, Table, Where

_LAID = ("devices", "inputs", "outputs", "interlocks")


def lay_profiles(review: Review) -> list[str]:
    """Give the review the tables with their profiles laid under them, and return the profiles' cautions.

    A tag whose point cannot be found has its mistake noted, and keeps the key `point`.
    """
    review.tables = {k: dict(v) if k in _LAID and isinstance(v, dict) else v for k, v in review.tables.items()}
    devices = {name: table for name, _, table in review.entries("devices")}
    only = next(iter(devices)) if len(devices) == 1 else None
    tags: dict[str, list[tuple[Where, Table]]] = {name: [] for name in devices}
    for section in ("inputs", "outputs"):
        for _, where, table in review.entries(section):
            if isinstance(device := table.get("device", only), str) and device in devices:
                tags[device].append((where, table))
                if "point" in table and "profile" not in devices[device]:
                    review.note(where, "point", f"[devices.{device}] has no profile. `hil profiles` lists them.")
    cautions = []
    for name, table in devices.items():
        if "profile" in table and (profile := _profile(review, ("devices", name), table)):
            cautions += _Laying(review, name, profile, tags[name]).cautions
    return cautions


def _profile(review: Review, where: Where, table: Table) -> Profile | None:
    name, source = str(table["profile"]), review.source
    try:
        path = source.locate((*where, "profile"), name) if name.endswith(".toml") else shipped_path(name)
        # Kept with the rig's files, so that records and a later start see the profile that this run saw.
        profile = read_profile(file := Source(path, read=source.text))
    except (ValueError, Mistake) as error:
        review.note(where, "profile", str(error))
        return None
    source.named[(*where, "profile"), name] = list(file.files.values())
    if (scheme := scheme_of(str(table.get("url")))) in SCHEMES and not scheme.startswith(profile.protocol):
        review.note(where, "profile", f"{name} is for a {profile.protocol} device, and the url starts {scheme}://.")
        return None
    return profile


class _Laying:
    """One device's profile."""

    def __init__(self, review: Review, device: str, profile: Profile, tags: list[tuple[Where, Table]]) -> None:
        self._review, self._device, self._profile = review, device, profile
        self._readers = {str(table.get("point")): where[1] for where, table in tags if where[0] == "inputs"}
        """The input that reads each point."""
        self._keys = profile.device | (profile.writing if any(where[0] == "outputs" for where, _ in tags) else {})
        self.cautions: list[str] = []
        for where, table in tags:
            # An input that the profile adds has been laid by now if a tag before it needs it.
            if self._own(*where) is table:
                self._lay_tag(where, table)
        self._lay(("devices", device), self._keys, review.tables["devices"][device])

    def _lay_tag(self, where: Where, table: Table) -> None:
        section, points = where[0], self._profile.points
        keys = dict(self._profile.outputs) if section == "outputs" else {}
        if "point" in table:
            point = points.get(name := str(table["point"]))
            if point is None or (own := point.tag_keys(section)) is None:
                fit = [other for other, known in points.items() if known.tag_keys(section) is not None]
                found = f"{name} cannot be an {section[:-1]}." if point else f"the profile has no {name!r}."
                return self._review.note(where, "point", f"{found} {nearest('' if point else name, fit)}")
            keys |= own
            if section == "outputs":
                self._keys |= point.writing
                self.cautions += [f"{where[1]}: {point.caution}"] * bool(point.caution)
        if table.get("persistent") is False:
            keys.pop("write_every", None)
        if isinstance(keys.get("readback"), str) and keys["readback"] in points and "readback" not in table:
            keys["readback"] = self._reader(keys["readback"])
        if isinstance(required := keys.get("requires"), dict) and section == "outputs":
            del keys["requires"]
            self._interlock(where[1], required, table.get("group", MAIN_GROUP))
        elif isinstance(required, dict) and "requires" not in table:
            keys["requires"] = {self._reader(name): value for name, value in required.items()}
        return self._lay(where, keys, {key: value for key, value in table.items() if key != "point"})

    def _reader(self, point: str) -> str:
        """The name of the input that reads a point, which is added if the rig has none."""
        if point not in self._readers:
            name = self._readers[point] = re.sub(r"\W|^(?=\d)", "_", f"{self._device}_{point}")
            own = self._own("inputs", name)
            if own.get("point", point) != point or ("point" not in own and {"address", "ask", "node"} & set(own)):
                self._review.note(("inputs", name), None, f"the profile needs this name for {point}. Choose another.")
            else:
                self._lay_tag(("inputs", name), {"device": self._device, "point": point} | own)
        return self._readers[point]

    def _interlock(self, output: str, required: Table, group: str) -> None:
        for point, value in required.items():
            where, reader = ("interlocks", f"{output}_{point}"), self._reader(point)
            keys = {"when": f"{reader} != {value}", "group": group}
            keys["description"] = getattr(self._profile.points.get(point), "description", "")
            if self._section("interlocks").get(where[1]) is False:
                del self._review.tables["interlocks"][where[1]]
            else:
                self._lay(where, keys, self._own(*where))

    def _own(self, section: str, name: str) -> Table:
        own = self._section(section).get(name)
        return own if isinstance(own, dict) else {}

    def _section(self, section: str) -> Table:
        tables = self._review.tables.setdefault(section, {})
        return tables if isinstance(tables, dict) else {}

    def _lay(self, where: Where, under: Table, over: Table) -> None:
        laid: dict[str, Any] = under | over
        must_give = laid.pop("must_give", {}) if "must_give" not in over else {}
        for key, advice in must_give.items() if isinstance(must_give, dict) else ():
            if over.get(key, False) is False:
                self._review.note(where, key, f"missing. {advice}")
        # As over another file, false takes a key away.
        removed = {key for key, value in over.items() if value is False and not isinstance(under.get(key, False), bool)}
        self._section(where[0])[where[1]] = {key: value for key, value in laid.items() if key not in removed}
