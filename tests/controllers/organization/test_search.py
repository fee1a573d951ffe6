import heapq
import math
from dataclasses import replace
from itertools import count

from hypothesis import given, settings
from hypothesis import strategies as st

from controllers.organization.problem import Operation, Problem, starts
from controllers.organization.search import search

FACTS = "abcde"


def operation(name, needs="", makes="", uses="", cost=1.0, takes=0.0):
    claims = (frozenset(claim.replace("-", "not ") for claim in text.split()) for text in (needs, makes, uses))
    return Operation(name, *claims, cost, takes)


def claims(least, most):
    values = st.dictionaries(st.sampled_from(FACTS), st.booleans(), min_size=least, max_size=most)
    return values.map(lambda found: frozenset(fact if value else f"not {fact}" for fact, value in found.items()))


@st.composite
def problems(draw):
    parts = draw(st.lists(st.tuples(claims(0, 2), claims(1, 3), st.integers(1, 9)), min_size=4, max_size=10))
    operations = [Operation(f"o{i}", needs, makes, cost=cost) for i, (needs, makes, cost) in enumerate(parts)]
    return Problem(draw(claims(5, 5)), draw(claims(2, 4)), operations)


def dijkstra(problem):
    order, seen = count(), set()
    frontier = [(0, next(order), {claim.split()[-1]: claim for claim in problem.start})]
    while frontier:
        cost, _, state = heapq.heappop(frontier)
        if (key := frozenset(state.values())) >= problem.goal:
            return cost
        for o in problem.operations if key not in seen else ():
            if o.needs <= key:
                heapq.heappush(frontier, (cost + o.cost, next(order), state | {c.split()[-1]: c for c in o.makes}))
        seen.add(key)
    return math.inf


@given(problems())
@settings(max_examples=100)
def test_the_plan_is_as_cheap_as_an_exhaustive_search_finds(problem):
    found = search(problem)
    assert found.is_certain
    assert (math.inf if found.steps is None else problem.cost(found.steps)) == dijkstra(problem)
    assert found.steps is None or problem.reaches_goal(found.steps)


def hanoi(discs):
    moves = [
        operation(
            f"{d}{a}{b}",
            " ".join([f"{a}{d}", *(f"{spare}{smaller}" for smaller in range(d))]),
            f"{b}{d} -{a}{d}",
        )
        for d in range(discs)
        for a, b, spare in ("xyz", "xzy", "yxz", "yzx", "zxy", "zyx")
    ]
    return Problem(frozenset(f"x{d}" for d in range(discs)), frozenset(f"z{d}" for d in range(discs)), moves)


def test_the_towers_of_hanoi_take_their_known_number_of_moves():
    assert [len(search(hanoi(discs)).steps) for discs in (3, 6)] == [7, 63]


def test_a_plan_longer_than_the_dispatcher_can_hold_is_not_offered():
    found = search(hanoi(7), effort=120_000)
    assert (found.steps, found.is_certain) == (None, False)


def zones(number):
    steps = [operation("purge", "", "purged")]
    for z in range(number):
        steps += [operation(f"light{z}", "purged", f"lit{z}", cost=3), operation(f"warm{z}", f"lit{z}", f"warm{z}")]
        steps += [operation(f"heat{z}", f"warm{z}", f"hot{z}"), operation(f"force{z}", f"warm{z}", f"hot{z}", cost=2)]
    return Problem(frozenset(), frozenset(f"hot{z}" for z in range(number)), steps)


def test_many_zones_are_no_burden_to_a_star():
    found = search(problem := zones(30), effort=15_000)
    assert (found.method, problem.cost(found.steps)) == ("A*", 1 + 30 * 5)


def test_where_a_star_gives_up_depth_first_finds_a_plan_and_does_not_call_it_the_cheapest():
    problem = zones(30)
    # With a second way to each goal, the estimate no longer sees what lies before it.
    blasts = [operation(f"blast{z}", f"fan{z}", f"hot{z}") for z in range(30)]
    blasts += [operation(f"fan{z}", "", f"fan{z}", cost=9) for z in range(30)]
    found = search(problem := replace(problem, operations=[*problem.operations, *blasts]), effort=30_000)
    assert (found.method, found.is_certain) == ("depth-first", False)
    assert problem.reaches_goal(found.steps) and problem.cost(found.steps) == 1 + 30 * 5


def test_the_cheapest_plan_that_is_quick_enough_is_found():
    ways = [operation(f"w{cost}", "", "a", cost=cost, takes=takes) for cost, takes in ((1, 90), (9, 10), (4, 40))]
    problem = Problem(frozenset(), frozenset("a"), ways, within=50)
    assert [step.name for step in search(problem).steps] == ["w4"]
    assert search(replace(problem, budget=3)).steps is None


def test_only_steps_that_interfere_wait_for_each_other():
    steps = [operation("a", "", "a", "x", takes=5), operation("b", "", "b", "y", takes=7)]
    steps += [operation("c", "", "c", "x", takes=1), operation("d", "b", "d", "z", takes=2), operation("e", "", "-b")]
    assert starts(steps) == [0, 0, 5, 7, 9]
