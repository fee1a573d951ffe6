"""The heat flows inside the pusher furnace: gas, walls and slabs. Zone 0 is unfired, and the gas flows towards it."""

import math

from controllers.execution.block import Fields
from plant_emulators.steel import conductivity, enthalpy, temperature

KELVIN = 273.15
SIGMA = 5.670374e-8
ROOM = 25.0
SOAK = 3
FIRST_SLAB = (0, 8, 16, 24, 30)  # of each zone, and one past the last
SLABS = FIRST_SLAB[-1]
WALL_AREA = (100.0, 100.0, 100.0, 90.0)  # m²
SKIDS = (300.0, 450.0, 450.0, 0.0)  # W/K, to water at 40 °C
MOST_FUEL = (0.0, 2.6, 2.4, 0.8)  # Nm³/s
SLAB_MASS = 3768.0  # kg
SLAB_AREA = 6.4  # m²
NODE_GAP = 0.0375  # m
FUEL_HEAT = 8.4e6  # J/Nm³
AIR_HEAT = 2.1 * 1330 * 400  # J for each Nm³ of fuel, from its preheated air
FLUE_GAS = 2.9  # Nm³ for each Nm³ of fuel
FACE_CAPACITY, CORE_CAPACITY = 30e3, 150e3  # J/(m² K)
FACE_TO_CORE, CORE_TO_ROOM = 40.0, 1.5  # W/(m² K)


def fourth(t: float) -> float:
    square = (t + KELVIN) * (t + KELVIN)
    return square * square


def gas_heat(t: float) -> float:
    """J/Nm³."""
    return (1400 + 0.16 * t) * t


def exchange(b: Fields, calorific: float, leak: float, dt: float) -> float:
    """Burn what the valves pass, and move the heat on by `dt`. Returns the flue gas, Nm³/s."""
    flow, carried = leak, leak * gas_heat(ROOM)
    b.heat_in += carried * dt
    for zone in range(SOAK, -1, -1):
        fuel = MOST_FUEL[zone] * b.valve[zone] / 100
        fired = fuel * (FUEL_HEAT * calorific + AIR_HEAT)
        b.fuel_total += fuel * FUEL_HEAT * calorific * dt * 1e-9
        b.heat_in += fired * dt
        flow += FLUE_GAS * fuel
        _balance_gas(b, zone, carried + fired, flow)
        b.heat_out += SKIDS[zone] * (b.gas[zone] - 40) * dt
        _warm_wall(b, zone, _warm_slabs(b, zone, dt), dt)
        carried = flow * gas_heat(b.gas[zone])
    b.heat_out += carried * dt
    return flow


def _balance_gas(b: Fields, zone: int, supplied: float, flow: float) -> None:
    """The gas holds no heat, so its temperature is the one at which it gives off all that it gets."""
    area = WALL_AREA[zone]
    warmth, glow = area * b.face[zone], area * fourth(b.face[zone])
    for slab in range(FIRST_SLAB[zone], FIRST_SLAB[zone + 1]):
        surface = b.surface[slab] = temperature(b.slabs[slab, 0])
        area += SLAB_AREA
        warmth += SLAB_AREA * surface
        glow += SLAB_AREA * fourth(surface)
    radiation, convection = 0.22 * SIGMA * b.heat_transfer, 30 * b.heat_transfer
    gas = b.gas[zone]
    for _ in range(50):
        given = flow * gas_heat(gas) + SKIDS[zone] * (gas - 40)
        given += radiation * (area * fourth(gas) - glow) + convection * (area * gas - warmth)
        slope = flow * (1400 + 0.32 * gas) + SKIDS[zone] + area * (4 * radiation * (gas + KELVIN) ** 3 + convection)
        change = (supplied - given) / slope
        gas += change
        # Newton's method squares the error, so what is left after such a step is some millionths of a degree.
        if abs(change) < 0.05:
            break
    b.gas[zone] = gas


def _warm_slabs(b: Fields, zone: int, dt: float) -> float:
    """Returns what they take from the wall, W."""
    gas, gas_glow, wall_glow = b.gas[zone], fourth(b.gas[zone]), fourth(b.face[zone])
    area, quarter, taken = SLAB_AREA * b.heat_transfer, dt / (SLAB_MASS / 4), 0.0
    for slab in range(FIRST_SLAB[zone], FIRST_SLAB[zone + 1]):
        surface, middle, centre = b.surface[slab], temperature(b.slabs[slab, 1]), temperature(b.slabs[slab, 2])
        from_gas = area * (0.22 * SIGMA * (gas_glow - fourth(surface)) + 30 * (gas - surface))
        from_wall = area * 0.5 * SIGMA * (wall_glow - fourth(surface))
        outer = SLAB_AREA / NODE_GAP * conductivity((surface + middle) / 2) * (surface - middle)
        inner = SLAB_AREA / NODE_GAP * conductivity((middle + centre) / 2) * (middle - centre)
        b.slabs[slab, 0] += (from_gas + from_wall - outer) * quarter
        b.slabs[slab, 1] += (outer - inner) * quarter / 2
        b.slabs[slab, 2] += inner * quarter
        taken += from_wall
    return taken


def _warm_wall(b: Fields, zone: int, to_slabs: float, dt: float) -> None:
    area, gas, face, core = WALL_AREA[zone], b.gas[zone], b.face[zone], b.core[zone]
    from_gas = b.heat_transfer * (0.22 * SIGMA * (fourth(gas) - fourth(face)) + 30 * (gas - face))
    to_core, to_room = FACE_TO_CORE * (face - core), CORE_TO_ROOM * (core - ROOM)
    to_door = 1.5 * SIGMA * (fourth(face) - fourth(ROOM)) * b.door_open if zone == SOAK else 0.0
    b.face[zone] += (from_gas - to_core - (to_slabs + to_door) / area) * dt / FACE_CAPACITY
    b.core[zone] += (to_core - to_room) * dt / CORE_CAPACITY
    b.heat_out += (area * to_room + to_door) * dt
    seen = math.sqrt(math.sqrt(0.35 * fourth(gas) + 0.65 * fourth(face))) - KELVIN
    b.thermocouple[zone] += (seen - b.thermocouple[zone]) * dt / 60


def push(b: Fields) -> None:
    """Move each slab on one place: the last drops out, and a new one comes in."""
    b.discharge_temp, charged = 0.0, enthalpy(b.charge_temp)
    for node in range(3):
        share = 0.5 if node == 1 else 0.25
        b.discharge_temp += share * temperature(b.slabs[SLABS - 1, node])
        b.heat_out += share * SLAB_MASS * (b.slabs[SLABS - 1, node] - charged)
        for slab in range(SLABS - 1, 0, -1):
            b.slabs[slab, node] = b.slabs[slab - 1, node]
        b.slabs[0, node] = charged
    b.tonnes += SLAB_MASS / 1000
