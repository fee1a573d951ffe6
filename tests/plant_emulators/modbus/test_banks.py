import math
import random
from array import array
from typing import get_args

import numpy as np
import pytest

from drivers.modbus.address import Order, Register, Table
from drivers.tags import FORMATS, Point
from plant_emulators.modbus.banks import FEWEST
from plant_emulators.modbus.tables import Tables
from plant_emulators.server import Bank


@pytest.mark.parametrize("order", get_args(Order))
@pytest.mark.parametrize("name", FORMATS)
def test_many_tags_at_once_give_the_registers_and_the_numbers_that_one_by_one_do(name, order):
    form, luck = FORMATS[name], random.Random(0)
    places = [Register(Table.HOLDING, 5 * n, form, order) for n in luck.sample(range(100), 2 * FEWEST)]
    places += [Register(Table.HOLDING, places[-1].wire, FORMATS["uint16"], bit=bit) for bit in (0, 9)]
    points = [Point("", place, slot) for slot, place in enumerate(places)]
    some = [round(luck.uniform(max(form.lowest, -1e9), min(form.highest, 1e9))) for _ in range(2 * FEWEST - 3)]
    noise, found = luck.randbytes(1024), []
    for bank_of in (Bank, Tables.bank):
        tables, slots = Tables(), memoryview(array("d", [form.lowest, form.highest, math.nan, *some, 1, 0]))
        bank, table = bank_of(tables, points, slots), tables._tables[Table.HOLDING.value]
        table[:1024] = noise
        bank.put()
        written, table[:1024] = bytes(table[:1024]), noise
        bank.get()
        found.append((written, list(slots)))
    assert found[0][0] != noise
    np.testing.assert_equal(*found)
