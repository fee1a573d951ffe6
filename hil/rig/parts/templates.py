"""`[templates.NAME]` and `[zones.NAME]`, which `hil.rig.templates` has applied by the time that parts are read."""

from typing import ClassVar

from controllers.execution.block import Section
from hil.rig.part import Part


class TemplateSection(Section):
    """`[templates.NAME]`, with any keys"""

    like: str | list[str] = []
    """Templates whose keys it inherits. Any table may say this. Its own keys win, and then the first template's."""


class ZoneSection(Section):
    """`[zones.NAME]`, with any keys for `{zone.KEY}`"""

    like: str | list[str] = []
    """Templates whose keys it inherits. A table with `only = "TEMPLATE"` is made only for such zones."""


class Templated(Part):
    sections: ClassVar = {"templates": TemplateSection, "zones": ZoneSection}
