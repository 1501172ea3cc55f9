"""Made-up factories, as the tables that a planner keeps: a worked example, and seeded random ones."""

from datetime import datetime, timedelta

import numpy as np

from forestep.errors import require_within
from forestep.jobshop.builder import ShopBuilder

_MONDAY = datetime(2027, 3, 1, 6)
_FAMILIES = ("steel", "brass", "aluminium", "titanium")
_OPEN_MINUTES_A_DAY = 500  # Averaged over the week and over the calendars below.
# By order: its product and quantity, and the days from Monday to its release and its due date.
# fmt: off
_EXAMPLE_ORDERS = (
    ("Shaft", 30, 0, 3), ("Housing", 30, 0, 3), ("Pump", 30, 0, 7), ("Bush", 80, 0, 1),
    ("Flange", 50, 0, 2), ("Housing", 40, 0, 2), ("Bush", 120, 0, 3), ("Shaft", 60, 0, 7),
    ("Flange", 80, 0, 4), ("Housing", 45, 1, 3), ("Shaft", 20, 1, 4), ("Pump", 20, 1, 8),
    ("Flange", 80, 1, 4), ("Bush", 100, 1, 4), ("Housing", 50, 2, 4), ("Shaft", 40, 2, 8),
    ("Flange", 70, 2, 7), ("Bush", 150, 2, 7), ("Housing", 70, 2, 4), ("Flange", 90, 3, 6),
    ("Housing", 50, 3, 4), ("Bush", 60, 3, 4), ("Shaft", 50, 3, 9), ("Housing", 60, 3, 4),
)
# fmt: on


def _add_calendars(factory: ShopBuilder) -> None:
    factory.add_shift("day", "Mon-Fri", "06:00", "14:00")
    factory.add_shift("two shifts", "Mon-Fri", "06:00", "14:00")
    factory.add_shift("two shifts", "Mon-Fri", "14:00", "22:00")


def example_factory() -> ShopBuilder:
    """A small machine shop in the week of 1 March 2027, with an entry in every table."""
    factory = ShopBuilder(name="example")
    _add_calendars(factory)
    factory.add_holiday("2027-03-12")
    factory.add_overtime("Mill 2", "2027-03-02 14:00", "2027-03-02 16:00")
    factory.add_machine("Saw", "Sawing", calendar="two shifts")
    factory.add_machine("Lathe 1", "Turning", calendar="two shifts", family="steel")
    factory.add_machine("Lathe 2", "Turning", calendar="day", efficiency=0.8, family="brass")
    factory.add_machine("Mill 1", "Milling", calendar="two shifts")
    factory.add_machine("Mill 2", "Milling", calendar="day")
    factory.add_machine("Grinder", "Grinding", calendar="two shifts")
    factory.add_machine("Bench", "Assembly", calendar="day")
    factory.add_machine("CMM", "Inspection", calendar="two shifts")
    factory.add_worker("Finisher", ["grinding", "fitting"], calendar="day")
    factory.add_worker("Late finisher", ["grinding", "measuring"], calendar="two shifts")
    factory.add_worker("Inspector", ["measuring"], calendar="day")
    factory.add_changeover("*", "*", 20, machine="Turning")
    factory.add_changeover("*", "*", 30, machine="Milling")
    factory.add_closed("Grinder", "2027-03-03 06:00", "2027-03-03 09:00")

    step = factory.add_operation
    step(10, "Sawing", product="Shaft", setup=10, run_per_piece=1, family="steel")
    step(20, "Turning", product="Shaft", setup=40, run_per_piece=7, family="steel")
    step(30, product="Shaft", outside="1 day")
    step(40, "Grinding", product="Shaft", setup=20, run_per_piece=3, skill="grinding")
    step(10, "Sawing", product="Bush", setup=10, run_per_piece=0.5, family="brass")
    step(20, "Turning", product="Bush", setup=30, run_per_piece=3, family="brass", wait=60)
    step(
        30,
        "Inspection",
        product="Bush",
        setup=10,
        run_per_piece=0.5,
        skill="measuring",
        may_pause=False,
    )
    step(10, "Sawing", product="Housing", setup=15, run_per_piece=2, family="aluminium")
    step(20, "Milling", product="Housing", setup=60, run_per_piece=14, family="aluminium")
    step(
        30,
        "Inspection",
        product="Housing",
        setup=15,
        run_per_piece=2,
        skill="measuring",
        may_pause=False,
    )
    step(10, "Sawing", product="Flange", setup=10, run_per_piece=1, family="steel")
    step(20, "Turning", product="Flange", setup=30, run_per_piece=4, family="steel")
    step(30, "Milling", product="Flange", setup=45, run_per_piece=6, family="steel")
    step(10, "Assembly", product="Pump", setup=20, run_per_piece=8, skill="fitting")
    step(20, "Milling", product="Pump", setup=15, run_per_piece=2, family="aluminium", after=[])
    step(
        30,
        "Inspection",
        product="Pump",
        setup=15,
        run_per_piece=3,
        skill="measuring",
        after=[10, 20],
    )

    for number, (product, quantity, released, due) in enumerate(_EXAMPLE_ORDERS, 101):
        factory.add_order(
            f"WO-{number}",
            product,
            quantity,
            release=_MONDAY + timedelta(days=released),
            due=(_MONDAY + timedelta(days=due)).date(),
            deadline="2027-03-04" if number == 107 else None,
            weight=3 if product == "Pump" else 1,
            rush=number == 104,
            needs=[f"WO-{number - 2}", f"WO-{number - 1}"] * (product == "Pump"),
        )
    return factory.add_pin("WO-106", 20, machine="Mill 1")


def _add_routing(
    factory: ShopBuilder, random: np.random.Generator, product: str, centres: int, skills: int
) -> float:
    """Adds 3 to 7 steps, and returns the work of an order of the mean size."""
    family, steps, work = str(random.choice(_FAMILIES)), int(random.integers(3, 8)), 0.0
    branches = random.random() < 0.25
    for step in range(1, steps + 1):
        after = ([] if step == 2 else [10, 20] if step == 3 else None) if branches else None
        if 1 < step < steps and random.random() < 0.06:
            factory.add_operation(
                10 * step, product=product, outside=720 * int(random.integers(1, 4)), after=after
            )
            continue
        setup, run = 5 * int(random.integers(1, 9)), int(random.integers(1, 9)) / 2
        work += setup + 30 * run + 10
        factory.add_operation(
            10 * step,
            f"Centre {random.integers(centres) + 1}",
            product=product,
            setup=setup,
            run_per_piece=run,
            family=family,
            skill=f"skill {random.integers(skills) + 1}" if random.random() < 0.25 else None,
            wait=60 * int(random.integers(1, 5)) if random.random() < 0.1 else None,
            after=after,
            may_pause=False if run <= 2 and random.random() < 0.2 else None,
        )
    return work


def random_factory(
    seed: int = 0, *, orders: int = 60, machines: int = 12, load: float = 0.9
) -> ShopBuilder:
    """A seeded factory with every feature, and about five operations an order.

    It has shifts, a holiday, overtime, breakdowns, workers, changeovers, waits, outside work, branching
    routings, assemblies, work that may not pause, rush orders, earliest starts, deadlines and pins.
    Orders are released at the rate that fills the share `load` of the machines' open time.
    """
    require_within(0, 2**63 - 1, seed=seed)
    require_within(1, 140_000, orders=orders)
    require_within(2, 3_000, machines=machines)
    require_within(0.05, 20, load=load)
    random, factory = np.random.default_rng(seed), ShopBuilder(name=f"factory-{seed}")
    centres, skills = max(machines // 3, 1), max(machines // 6, 1)
    _add_calendars(factory)
    factory.add_shift("late", "Mon-Fri", "10:00", "02:00").add_holiday("2027-03-12")
    factory.add_overtime("day", "2027-03-06 06:00", "2027-03-06 12:00")
    for machine in range(machines):
        factory.add_machine(
            f"Machine {machine + 1}",
            f"Centre {machine % centres + 1}",
            calendar=("two shifts", "day", "late")[machine // centres % 3],
            efficiency=float(random.choice([0.8, 1, 1, 1.25])),
            family=str(random.choice(_FAMILIES)),
        )
    for worker in range(2 * skills + 1):
        own = {f"skill {skill + 1}" for skill in (worker % skills, random.integers(skills))}
        factory.add_worker(
            f"Worker {worker + 1}",
            sorted(own),
            calendar="day" if worker // skills == 1 else "two shifts",
        )
    for old in _FAMILIES:
        for new in (new for new in _FAMILIES if new != old):
            factory.add_changeover(old, new, 5 * int(random.integers(2, 9)))
    products = max(4, machines, orders // 20)
    work = np.mean(
        [_add_routing(factory, random, f"Part {n + 1}", centres, skills) for n in range(products)]
    )
    days = float(orders * work / machines / _OPEN_MINUTES_A_DAY / load)
    released = np.sort(random.uniform(0, days, orders)).astype(int)
    for order, day in enumerate((released - released[0]).tolist()):
        name, release = f"Order {order + 1}", _MONDAY + timedelta(days=day)
        rush, needs = random.random() < 0.05, order > 3 and random.random() < 0.08
        due = (release + timedelta(days=int(random.integers(1, 7)) + 4 * needs)).date()
        product, one_off = f"Part {random.integers(products) + 1}", order % 50 == 4
        if one_off:  # A job with a routing of its own, whose second step awaits material.
            factory.add_operation(10, "Centre 1", 60, order=name)
            arrival = release + timedelta(days=1)
            factory.add_operation(20, f"Centre {centres}", 90, order=name, not_before=arrival)
        factory.add_order(
            name,
            None if one_off else product,
            10 * int(random.integers(1, 6)),
            release=release,
            due=due,
            deadline=due + timedelta(days=3) if random.random() < 0.05 or one_off else None,
            weight=5 if rush else int(random.integers(1, 4)),
            rush=rush,
            needs=[f"Order {order - back}" for back in (0, 2)] * needs,
        )
    # Late in the first morning every calendar is open, so the first order's pin can always be kept.
    factory.add_pin("Order 1", 10, start=_MONDAY + timedelta(hours=4))
    for machine in random.integers(machines, size=1 + machines // 6):
        start = _MONDAY + timedelta(hours=24 + int(random.uniform(0, 24 * days)))
        factory.add_closed(
            f"Machine {machine + 1}", start, start + timedelta(hours=int(random.integers(2, 12)))
        )
    return factory
