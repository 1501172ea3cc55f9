"""The tables of a shop, and the names under which planners and ERP exports write their columns."""

from collections.abc import Sequence
from typing import Literal

from forestep.tables import Vocabulary, words
from forestep.time.timescale import SECONDS, Unit
from forestep.time.units import UNIT_WORDS

UNITS: dict[str, Unit] = {
    word: unit for word, named in UNIT_WORDS.items() for unit in SECONDS if unit == f"{named.name}s"
}
ANY = ("", "*", "all", "any", "alle")


def _timed(text: str) -> tuple[str, ...]:
    """Column names, and each of them followed by a unit, as in duration_min."""
    names = words(text)
    units = [unit for unit in UNITS if len(unit) > 1 or unit == "h"]
    return tuple(f"{name} {unit}".strip() for name in names for unit in ("", *units))


def _with_date_and_time(text: str) -> tuple[str, ...]:
    return tuple(f"{name} {part}".strip() for name in words(text) for part in ("", "date", "time"))


_ORDER = words(
    """order, order id, order no, order number, order name, job, job id, job no, job num, job number, job name,
    work order, work order no, work order number, wo, wo no, production order, production order no,
    prod order no, prod order, manufacturing order, mo, shop order, aufnr, auftrag, auftragsnummer,
    fertigungsauftrag, commande, pedido, orden, ordine, 订单, 工单, 工件"""
)
_OPERATION = words(
    """operation, operation id, operation no, operation number, op, op id, op no, step, step no, sequence, seq,
    opr seq, operation seq, operation sequence, oper no, activity, vornr, task, task id, operation name,
    operation activity, oper act, arbeitsgang, vorgang, opération, operación, 工序"""
)
_PRODUCT = words(
    """product, product id, product code, product no, item, item no, item number, item code, item id, part,
    part no, part num, part number, material, material no, material number, matnr, sku, article, artikel,
    artikelnummer, source no, routing, routing no, produit, producto, 产品, 物料"""
)
_MACHINE = words(
    """machine, machine id, machine name, machine no, machine number, machine center, machine centre, resource,
    resource id, resource name, workstation, station, equipment, line, maschine, máquina, macchina, 机器, 设备"""
)
_CENTRE = words(
    """work centre, work center, work centre no, work center no, work center id, work centre id, wc, arbpl,
    machine group, machine type, resource group, resource grp id, arbeitsplatz, maschinengruppe,
    poste de charge, centro de trabajo, 工作中心"""
)
_WORKER = words(
    """worker, worker id, worker name, employee, employee id, operator, person, tool, mitarbeiter, werker,
    opérateur, operario, 工人, 员工"""
)
_SKILL = words("skill, skills, required skill, qualification, qualifications, qualifikation, 技能")
_CALENDAR = words(
    """calendar, calendar id, calendar name, calendar code, shop calendar, shop calendar code, shift calendar,
    shift model, shift pattern, shift, shifts, kalender, schichtmodell, calendrier, calendario, 日历"""
)
_FAMILY = words(
    """family, product family, setup family, setup group, family id, familie, rüstgruppe, famille, familia,
    产品族"""
)
_START = _timed(
    "start, start time, starts, begin, from, start date, beginn, von, début, inicio, 开始时间"
)
_END = _timed(
    """end, end time, ends, finish, finish time, until, to, end date, finish date, ende, bis, fin,
    结束时间"""
)
_DURATION = (
    *_timed(
        """duration, total duration, total time, processing time, process time, proc time, operation time,
        expected duration, time, dauer, durée, duración"""
    ),
    *words("minutes, hours, seconds, bearbeitungszeit, 加工时间, 工时"),
)
_RUN = _timed(
    """run per piece, run time per piece, run per unit, run time per unit, time per piece, time per unit,
    piece time, unit time, cycle time, run time, run, machine time, stückzeit, zeit je stück, te, 单件工时"""
)
_SETUP = _timed("setup, setup time, est set, rüstzeit, rüsten, tr, temps de réglage, 准备时间")
_CHANGEOVER = _timed("changeover, changeover time")
_QUANTITY = words(
    """quantity, qty, order quantity, order qty, total order quantity, target quantity, target qty,
    planned quantity, planned qty, prod qty, required quantity, pieces, pcs, gamng, menge, auftragsmenge,
    stückzahl, losgröße, quantité, cantidad, 数量"""
)
_STATUS = words("status, order status, operation status, system status, state")
_RELEASE = _timed(
    """release, release time, release date, released, arrival, arrival time, ready time, material available,
    basic start date, basic start time, earliest start date, gstrp, freigabe, eckstarttermin, 到达时间"""
)
_RESOURCE = (*_MACHINE, *_CENTRE)

NAMES: Vocabulary = {"order": _ORDER, "operation": _OPERATION, "machine": _RESOURCE}
_BY_ORDER: Vocabulary = {
    "order": _ORDER,
    "product": _PRODUCT,
    "quantity": _QUANTITY,
    "release": _RELEASE,
    "due": _timed(
        """due, due date, due time, due at, due by, delivery date, req due date, required date, need date,
        promise date, promised date, basic finish date, basic finish time, basic end date, gltrp,
        liefertermin, termin, eckendtermin, échéance, 交期, 交货期"""
    ),
    "deadline": _timed("deadline, hard deadline, latest end, latest finish, frist"),
    "weight": words("weight, priority weight, tardiness weight, gewicht, poids, peso, 权重"),
    "rush": words("rush, rush order, is rush, urgent, expedite, eilauftrag, eilig, 急单"),
    "needs": words("needs, requires, depends on, needed orders, predecessor orders, sub orders"),
    "priority": words("priority, prio, priorität"),
}
_BY_STEP: Vocabulary = {
    "order": _ORDER,
    "product": _PRODUCT,
    "operation": _OPERATION,
    "machine": _MACHINE,
    "work centre": _CENTRE,
    "worker": _WORKER,
    "skill": _SKILL,
    "duration": _DURATION,
    "setup": _SETUP,
    "teardown": _timed("teardown, teardown time, abrüstzeit"),
    "run per piece": _RUN,
    "pieces per hour": words("pieces per hour, pcs per hour, units per hour, parts per hour"),
    "base quantity": words("base quantity, base qty, basismenge"),
    "quantity": _QUANTITY,
    "changeover": _CHANGEOVER,
    "family": _FAMILY,
    "wait": _timed(
        "wait, wait time, waiting time, cooling time, curing time, lag, liegezeit, 等待时间"
    ),
    "transport": _timed("transport, transport time, move time, transfer time, transportzeit"),
    "outside": _timed(
        """outside, outside time, outside processing, subcontract, subcontract time, subcontract lead time,
        external processing, fremdbearbeitung"""
    ),
    "after": words(
        """after, predecessor, predecessors, previous operation, previous operation no, follows, vorgänger,
        紧前工序"""
    ),
    "may pause": words(
        "may pause, can pause, interruptible, preemptive, splittable, unterbrechbar"
    ),
    "earliest": _timed("earliest, not before, earliest start"),
    "status": _STATUS,
    "overlap": words("overlap, overlap %, send ahead quantity, transfer batch, transfer quantity"),
    "scrap": words("scrap, scrap %, scrap factor, scrap factor %, scrap rate, ausschuss"),
    "queue time": _timed("queue time, wartezeit"),
    "batch size": words("batch size, lot size, max batch, batch capacity"),
    "crew size": words(
        "crew size, crew, number of workers, no of operators, concurrent capacities"
    ),
}
MOMENTS = ("release", "due", "deadline", "earliest", "start", "end")
"""The roles that are points in time."""
ADDED_UP = ("wait", "transport")
"""Where several columns have one of these roles, as cooling and curing do, all count."""
UNSUPPORTED = {
    "priority": (None, "Give each order a weight instead: what a unit of its lateness costs"),
    "overlap": (0, "An operation starts only once those before it have ended"),
    "scrap": (0, "Add the scrap to the quantity"),
    "queue time": (0, "Queues follow from the plan. Name time that must always elapse 'wait'"),
    "batch size": (
        1,
        "Name the order's size 'quantity', and the pieces per run time 'base quantity'",
    ),
    "crew size": (1, "An operation binds one machine and at most one worker"),
    "capacity": (1, "Give each machine or worker a row of its own"),
}
"""Columns that would change the plan and cannot be honoured: the harmless value, and what to do."""

Kind = Literal[
    "orders",
    "routings",
    "machines",
    "workers",
    "shifts",
    "holidays",
    "overtime",
    "changeovers",
    "closed",
    "pins",
    "progress",
]
_CAPACITY = words("capacity, count, units, number of machines, headcount, anzahl")
_OWNER = (*_CALENDAR, *_RESOURCE, *_WORKER)
ORDER_WORDS: Vocabulary = {**_BY_STEP, **_BY_ORDER}
COLUMNS: dict[Kind, Vocabulary] = {
    "orders": ORDER_WORDS,
    "routings": {**_BY_STEP, "earliest": (*_BY_STEP["earliest"], *_RELEASE)},
    "machines": {
        "machine": (*_MACHINE, "name"),
        "work centre": (*_CENTRE, "group"),
        "calendar": _CALENDAR,
        "efficiency": words(
            "efficiency, efficiency %, speed, speed factor, time efficiency, leistungsgrad"
        ),
        "family": (*_FAMILY, "current family", "initial family", "set up for"),
        "capacity": _CAPACITY,
    },
    "workers": {
        "worker": (*_WORKER, "name", "post", "resource"),
        "skills": _SKILL,
        "calendar": _CALENDAR,
        "efficiency": words("efficiency, efficiency %, speed, leistungsgrad"),
        "capacity": _CAPACITY,
    },
    "shifts": {
        "calendar": (*_OWNER, "name"),
        "days": words(
            "days, day, weekdays, weekday, day of week, working days, tage, wochentag, jours"
        ),
        "from": (*_START, "starting time", "shift start"),
        "to": (*_END, "ending time", "shift end"),
        "break": _timed("break, breaks, break time, break start, pause"),
    },
    "holidays": {
        "calendar": _OWNER,
        "first day": ("first day", "first", "date", "day", "datum", *_START),
        "last day": ("last day", "last", *_END),
    },
    "overtime": {"calendar": _OWNER, "start": _START, "end": _END},
    "changeovers": {
        "machine": _RESOURCE,
        "from": words("from, from family, family from, previous, before, from to, family, von"),
        "to": words("to, to family, family to, next, after, nach"),
        "duration": (*_CHANGEOVER, *_SETUP, *_DURATION),
    },
    "closed": {
        "machine": _RESOURCE,
        "worker": _WORKER,
        "start": _START,
        "end": _END,
        "every": _timed("every, repeat, repeats, repeat every, period, cycle"),
    },
    "pins": {**NAMES, "worker": _WORKER, "start": _START},
    "progress": {
        **NAMES,
        "worker": _WORKER,
        "start": (*_START, *_with_date_and_time("actual start, started, istbeginn")),
        "end": (*_END, *_with_date_and_time("actual end, actual finish, finished, istende")),
        "remaining": _timed("remaining, remaining time, remaining work, time left, restzeit"),
        "quantity done": words(
            """quantity done, qty done, done, completed quantity, completed qty, qty completed,
            quantity completed, confirmed quantity, confirmed yield, good quantity, yield, gutmenge"""
        ),
        "status": _STATUS,
    },
}
PLAN_WORDS: Vocabulary = {
    **NAMES,
    "worker": _WORKER,
    "start": _START,
    "end": _END,
    "remaining": COLUMNS["progress"]["remaining"],
    "status": _STATUS,
}
TABLE_NAMES: dict[Kind, Sequence[str]] = {
    "orders": words(
        """orders, order, jobs, work orders, production orders, prod orders, manufacturing orders, shop orders,
        open orders, order book, aufträge, fertigungsaufträge, commandes, pedidos, 订单, 工单"""
    ),
    "routings": words(
        """routings, routing, routes, routing lines, operations, order operations, job operations, steps,
        process plans, arbeitspläne, arbeitsplan, vorgänge, gammes, rutas, 工艺路线"""
    ),
    "machines": words(
        """machines, machine, resources, equipment, work centres, work centers, machine centers, workstations,
        maschinen, arbeitsplätze, máquinas, 设备"""
    ),
    "workers": words(
        "workers, worker, employees, operators, staff, people, tools, mitarbeiter, 员工"
    ),
    "shifts": words(
        "shifts, shift, calendars, calendar, working hours, shop calendar, schichten, 班次"
    ),
    "holidays": words("holidays, holiday, public holidays, non working days, feiertage, 节假日"),
    "overtime": words("overtime, extra shifts, überstunden, sonderschichten, 加班"),
    "changeovers": words(
        "changeovers, changeover, changeover times, setups, setup, setup times, setup matrix, rüstmatrix"
    ),
    "closed": words(
        "closed, closed periods, downtime, downtimes, maintenance, breakdowns, breaks, absences"
    ),
    "pins": words("pins, pin, pinned, fixed operations"),
    "progress": words("progress, feedback, confirmations, actuals, rückmeldungen, 报工"),
}
DONE = words(
    """done, complete, completed, finished, closed, confirmed, cnf, teco, clsd, dlv, fertig, erledigt,
    abgeschlossen, terminé, 完成"""
)
CANCELLED = words("cancelled, canceled, deleted, dlfl, storniert, annulé, 取消")
STATUS_CODES = r"\b(cnf|teco|clsd|dlv|dlfl)\b"
"""Those of the words above that count among others, as in SAP's "TECO CNF PRC"."""
