"""Works out what has happened by now, from the floor's reports and the old plan."""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from forestep.errors import ForestepError
from forestep.jobshop.model import graph
from forestep.jobshop.model.arrays import Flags, Floats, first
from forestep.jobshop.model.feedback import Feedback
from forestep.jobshop.model.history import SAME, History
from forestep.jobshop.model.open_time import OpenTime
from forestep.jobshop.model.shop import Shop
from forestep.jobshop.solve.running_shop import Running


def regular_time(shop: Shop) -> OpenTime:
    """The shop's open time if nothing but its regular hours closed anything."""
    sides = (shop.machine_hours, shop.worker_hours)
    return OpenTime(
        *(own.closed(shop.clock, 0, shop.horizon) if own else np.zeros((0, 3)) for own in sides)
    )


class _Past:
    """While this is worked out, `end` also holds the expected ends of running operations."""

    def __init__(self, before: Running, now: float) -> None:
        self.before, self.now, self.shop = before, now, before.shop
        shop, size = before.shop, before.shop.operations
        self.slack = SAME + (2e-3 / shop.clock.seconds if shop.clock.origin else 0)
        self.machine, self.worker = before.machine.copy(), before.worker.copy()
        self.start, self.end = np.full(size, np.nan), np.full(size, np.nan)
        self.remaining = before.remaining_work.copy()
        self.done = np.zeros(size, bool)
        self.reported = shop.feedback.reported if shop.feedback else self.done.copy()
        self.predecessors = graph.lists(shop.arcs, size)
        self.notes: list[str] = []
        # By machine or worker: the reported work that is not as planned, and its latest end so far.
        self._off_plan: dict[int, list[int]] = defaultdict(list)
        self._held_until: dict[int, list[float]] = defaultdict(list)

    def _worked(self, operation: int, start: float, end: float) -> float:
        closed = self.shop.open_time.closed(self.machine[operation], self.worker[operation])
        return float(end - start - np.diff(closed.until(np.array([start, end])))[0])

    def _finish(self, operation: int, start: float, work: float) -> float:
        closed = self.shop.open_time.closed(self.machine[operation], self.worker[operation])
        return float(closed.finish(np.array([start]), np.array([work]))[0])

    def _place(self, operation: int, report: Feedback, busy: set[int]) -> int:
        """Fills in what a report leaves out of machine and worker, and returns the nearest option."""
        shop, options = self.shop, range(*self.shop.first_option[operation : operation + 2])
        if report.machine[operation] >= 0:
            self.machine[operation] = report.machine[operation]
        elif self.machine[operation] < 0:
            if len(shop.options(operation)) > 1 and np.isnan(report.end[operation]):
                raise ForestepError(
                    f"The progress of {shop.label(operation)} does not name its machine."
                )
            self.machine[operation] = shop.option_machine[options[0]]
        named = report.worker[operation]
        option = max(
            options,
            key=lambda own: (
                shop.option_machine[own] == self.machine[operation],
                shop.option_worker[own] == named,
                shop.option_worker[own] not in busy,
                shop.option_worker[own] == self.worker[operation],
            ),
        )
        self.worker[operation] = named if named >= 0 else shop.option_worker[option]
        return option

    def _take_report(self, operation: int, report: Feedback, option: int, until: float) -> None:
        """`until` is now, or when its machine went on to other work."""
        shop, old = self.shop, self.before
        start, end, left = (own[operation] for own in (report.start, report.end, report.remaining))
        whole, share = shop.option_duration[option], report.share_left[operation]
        if np.isnan(left) and share < 1:
            left = share * (whole - shop.option_setup[option])
        if (
            np.isnan(start)
            and old.machine[operation] == self.machine[operation]
            and old.start[operation] < np.fmin(end, self.now)
        ):
            start = old.start[operation]
        if np.isnan(left) and np.isnan(end):
            planned = (
                old.remaining_work[operation]
                if start >= old.start[operation] - self.slack
                else np.nan
            )
            left = np.fmin(whole, planned) - self._worked(operation, start, until)
            if left <= 0:
                self.notes.append(
                    f"The progress gives {shop.label(operation)} no end and no remaining time. It has had its planned time, so it counts as done."
                )
        if not left > 0:
            end = until if np.isnan(end) else end
            self.done[operation], self.remaining[operation] = True, np.nan
            self.start[operation], self.end[operation] = (
                end - whole if np.isnan(start) else start,
                end,
            )
            return
        self.remaining[operation] = left
        if np.isfinite(start) and np.isnan(end) and until == self.now:
            self.start[operation], self.end[operation] = (
                start,
                self._finish(operation, self.now, left),
            )

    def take_reports(self, report: Feedback) -> None:
        """The operations that the floor has reported on."""
        shop, when = self.shop, self.shop.clock.text
        for what, times in (("starts", report.start), ("ends", report.end)):
            if (operation := first(times > self.now + self.slack)) is not None:
                raise ForestepError(
                    f"By the progress, {shop.label(operation)} {what} at {when(times[operation])}, which is after "
                    f"now, {when(self.now)}. Progress holds only what has happened."
                )
        active = np.isfinite(np.fmax(np.fmax(report.start, report.end), report.remaining)) | (
            report.share_left < 1
        )
        # The latest first, so that each knows when its machine went on to other work.
        order = np.flatnonzero(active)[
            np.argsort(-np.nan_to_num(report.start[active], nan=self.now), kind="stable")
        ]
        is_open = np.isnan(report.end)
        busy: set[int] = set(report.worker[active & is_open].tolist()) - {-1}
        next_start: dict[int, float] = {}
        for operation in order.tolist():
            option = self._place(operation, report, busy if is_open[operation] else set())
            machine, start = int(self.machine[operation]), report.start[operation]
            until = next_start.get(machine, self.now)
            self._take_report(operation, report, option, until if until > start else self.now)
            if np.isfinite(start) and not shop.outside[machine]:
                next_start[machine] = start
            if self.end[operation] > self.now and self.worker[operation] >= 0:
                busy.add(int(self.worker[operation]))

    def infer_predecessors(self) -> None:
        """Where work has really started, the unreported work before it is done."""
        old, shop, guessed = self.before, self.shop, []
        # A step that the old plan lacks is new, such as rework, and still to be done.
        unsure = ((old.machine >= 0) | (old.machine < 0).all()) & ~self.reported & ~old.was_done
        waiting = np.flatnonzero(self.reported & np.isfinite(self.start) & ~old.had_begun).tolist()
        while waiting:
            limit = self.start[later := waiting.pop()]
            for operation in self.predecessors[later]:
                if not unsure[operation] or self.end[operation] <= limit + self.slack:
                    continue
                if self.machine[operation] < 0:
                    option = shop.first_option[operation]
                    self.machine[operation] = shop.option_machine[option]
                    self.worker[operation] = shop.option_worker[option]
                if not self.start[operation] < limit:
                    guessed += [operation] * (not self.done[operation])
                    self.start[operation] = limit
                self.end[operation], self.remaining[operation] = limit, np.nan
                self.done[operation] = True
                waiting.append(operation)
        if guessed:
            self.notes.append(
                f"{len(guessed):,} unreported operation(s) count as done, since later ones have started, such as "
                f"{shop.label(guessed[0])}."
            )

    def _planned_work(self) -> tuple[Floats, Flags]:
        """The working time that each row of the old plan stands for, and which rows no longer hold it."""
        old, shop, now = self.before, self.shop, self.now
        where, measure = (old.machine.clip(0), old.worker), shop.open_time.between
        given, regular = measure(*where, old.start, old.end), regular_time(shop).between
        usual = regular(*where, old.start, old.end)
        option = shop.chosen(old.machine, old.worker)
        whole = np.where(option >= 0, shop.option_duration[option], given)
        # A file does not say which closed periods its plan knew of, so the rows must tell.
        moment = old.end - 2 * self.slack, old.end - self.slack
        ends_down = measure(*where, *moment) < regular(*where, *moment) - self.slack / 2
        unaware = (abs(usual - whole) <= self.slack) | ends_down
        ahead = old.end - now - measure(*where, now, old.end)
        stopped = regular(*where, old.start, np.minimum(old.end, now)) - measure(
            *where, old.start, np.minimum(old.end, now)
        )
        lost = np.where(old.end > now, ahead + stopped, np.where(unaware, stopped, 0))
        work = np.where(given >= whole, given, np.minimum(whole, given + lost))
        for operation in np.flatnonzero(old.started(now) & (old.end > now) & (given > whole)):
            span = shop.clock, old.start[operation], old.end[operation]
            if shop.machine_hours.has_overtime(
                old.machine[operation], *span
            ) or shop.worker_hours.has_overtime(old.worker[operation], *span):
                work[operation] = whole[operation]
        work = np.where(np.isfinite(old.work), old.work, work)
        return work, (abs(work - given) > self.slack) & ~old.was_done & (old.start >= 0)

    def _holders(self, operation: int) -> list[int]:
        """An operation's machine and worker, numbered in one series."""
        shop, machine, worker = self.shop, int(self.machine[operation]), int(self.worker[operation])
        return [machine] * (not shop.outside[machine]) + [shop.machines + worker] * (worker >= 0)

    def assume_the_rest(self) -> None:
        """What the old plan started before now ran as planned, as far as the known facts allow."""
        old, now = self.before, self.now
        work, changed = self._planned_work()
        self._list_off_plan()
        last: dict[int, int] = {}
        silent = np.flatnonzero((old.started(now) | old.had_begun) & ~self.reported)
        for operation in silent[np.lexsort((old.end[silent], old.start[silent]))].tolist():
            start, end, holders = old.start[operation], old.end[operation], self._holders(operation)
            if not old.was_done[operation]:
                if not old.had_begun[operation]:
                    forerunners = [last[holder] for holder in holders if holder in last]
                    start = self._delayed(operation, forerunners)
                if start < now and (start > old.start[operation] or changed[operation]):
                    end = self._finish(operation, start, work[operation])
                    start = start if old.had_begun[operation] else self._opens(operation, start)
                # Where reported work has followed it, it was over by then.
                if start < now or old.had_begun[operation]:
                    starts = (self.start[own] for own in self._rivals(operation))
                    end = min(end, next((own for own in starts if own > start), end))
            if start < now - 1e-9 or old.had_begun[operation]:
                self.start[operation], self.end[operation] = start, end
                done = self.done[operation] = end <= now + self.slack
                self.remaining[operation] = np.nan if done else self._worked(operation, now, end)
                last |= dict.fromkeys(holders, operation)

    def _list_off_plan(self) -> None:
        old, slack = self.before, self.slack
        as_planned = (abs(self.start - old.start) <= slack) & (abs(self.end - old.end) <= slack)
        as_planned &= (self.machine == old.machine) & (self.worker == old.worker)
        others = np.flatnonzero(np.isfinite(self.start) & ~as_planned)
        for operation in others[np.argsort(self.start[others], kind="stable")].tolist():
            for holder in self._holders(operation):
                self._off_plan[holder].append(operation)
                ends = self._held_until[holder]
                ends.append(max([self.end[operation], *ends[-1:]]))

    def _opens(self, operation: int, time: float) -> float:
        closed = self.shop.open_time.closed(self.machine[operation], self.worker[operation])
        at = np.searchsorted(closed.start, time + 1e-9, "right") - 1
        return float(max(time, closed.end[at])) if at >= 0 else time

    def _rivals(self, operation: int) -> Iterator[int]:
        """Reported work on an operation's machine or worker from its planned start on, in order."""
        old, slack, queues = self.before, self.slack, []
        for holder in self._holders(operation):
            queue = self._off_plan[holder]
            over = bisect_right(self._held_until[holder], old.start[operation])
            queues.append(map(queue.__getitem__, range(over, len(queue))))
        for own in heapq.merge(*queues, key=self.start.__getitem__):
            # What the old plan itself had beside the operation is no news.
            if not (
                abs(old.start[own] - self.start[own]) <= slack
                and (old.machine[own], old.worker[own]) == (self.machine[own], self.worker[own])
                and old.start[own] < old.end[operation] - slack
                and old.end[own] > old.start[operation] + slack
            ):
                yield own

    def _delayed(self, operation: int, forerunners: list[int]) -> float:
        """An operation's planned start, or later where the work that was to end before it is late."""
        old, shop, slack = self.before, self.shop, self.slack
        start: float = old.start[operation]

        def overran(other: int) -> bool:
            was_before = old.end[other] <= old.start[operation] + slack
            return bool(was_before and not self.end[other] <= old.end[other] + slack)

        for other in filter(overran, self.predecessors[operation]):
            if old.machine[other] >= 0 or self.reported[other]:  # Otherwise it was added since.
                start = max(start, np.nan_to_num(self.end[other], nan=np.inf) + shop.wait[other])
        for other in filter(overran, forerunners):
            free, machine = self.end[other], self.machine[other]
            if len(shop.changeovers) and machine == self.machine[operation]:
                setup = shop.changeover_table(machine)[shop.family[other], shop.family[operation]]
                free = shop.open_time.closed(machine).finish(np.array([free]), setup)[0]
            start = max(start, free)
        for other in self._rivals(operation):
            if start >= self.now or self.start[other] > start + slack:
                break
            if start + slack < self.end[other]:
                start = self.end[other]
        return start


def history_at(now: float, before: Running) -> tuple[History, list[str]]:
    """The shop's feedback is the truth, and where it is silent, the old plan. Also what was assumed."""
    past, feedback = _Past(before, now), before.shop.feedback
    if (early := before.was_done & (before.end > now + past.slack)).any():
        when, operation = before.shop.clock.text, int(early.argmax())
        raise ForestepError(
            f"By the plan, {before.shop.label(operation)} was done at {when(before.end[operation])}, which is "
            f"after now, {when(now)}."
        )
    if feedback:
        past.take_reports(feedback)
    past.assume_the_rest()
    past.infer_predecessors()
    touched = np.isfinite(past.start) | np.isfinite(past.remaining)
    machine, worker = (
        np.where(touched, own, -1).astype(np.int32) for own in (past.machine, past.worker)
    )
    end, reported = np.where(past.done, past.end, np.nan), before.from_reports or bool(feedback)
    return History(now, machine, worker, past.start, end, past.remaining, reported), past.notes


def as_recorded(rows: Running, now: float | None = None) -> History | None:
    """The history behind a saved plan: the shop's feedback, and the plan's own rows before now."""
    feedback = rows.shop.feedback
    if now is None:
        if not (feedback or rows.had_begun.any() or np.isfinite(rows.remaining_work).any()):
            return None
        known = [
            feedback.latest if feedback else 0.0,
            *rows.start[rows.had_begun],
            *rows.end[rows.was_done],
        ]
        now = max(known)
    return history_at(now, rows)[0]
