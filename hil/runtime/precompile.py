"""Compiles a rig into the cache and scans it once, in a process of its own, before a running scan is given it."""

import gc
import os

from controllers.execution.compiler.kernels import CompileError
from hil.changes.edition import Edition
from hil.errors import Stop
from hil.rig.assembly import Assembly
from hil.rig.rig import Rig
from hil.rig.source import Source
from hil.runtime import pipe

if __name__ == "__main__":
    os.nice(5)
    gc.disable()
    packed, end = pipe.inherit()
    try:
        Edition(Assembly(Rig(Source.unpacked(packed)))).scan.run()
        pipe.tell(end, errors=[])
    except (Stop, CompileError) as error:
        pipe.tell(end, errors=str(error).splitlines())
    os._exit(0)
