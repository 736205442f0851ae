"""A day of driving on a virtual clock loses nothing and leaks nothing."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pytest

from driveload.core.records import SECOND, TICK, TICKS_PER_SECOND
from driveload.storage.trip import Trip
from support.soak import assert_no_growth
from support.virtual_day import DRIVING_S, PERIODS, drive_a_day


@pytest.mark.slow
def test_a_day_of_driving(tmp_path):
    # In a process of its own, as in the car. Beside the threads that other tests leave behind, glibc gives each new
    # thread another of its arenas, and what those keep looks like a leak.
    with ProcessPoolExecutor(1, get_context("spawn")) as car:
        day = car.submit(drive_a_day, tmp_path).result()

    frames, labels, durations = 0, 0, []
    for path in sorted(tmp_path.rglob("*.trip")):
        with Trip(path) as trip:
            assert trip.complete
            frames += sum(len(span.frames) for span in trip.spans())
            labels += len(trip.labels())
            for tick, line in enumerate(trip.states()):
                assert line.startswith(b'{"t": %.1f,' % (tick / TICKS_PER_SECOND))
            durations.append(tick * TICK / SECOND)
    print(f"\n{day.hours:.2f} h, {len(durations)} trips, the longest {max(durations):.0f} s")
    print(f"{day.frames} frames, {frames} recorded; {day.prompts} prompts, {labels} labels; {dict(day.outcomes)}")
    print("CPU seconds", *(f"{seconds:.1f}" for seconds in day.cpu), "\nanswered:", *sorted(day.answered))
    assert_no_growth(day.vitals, megabytes=3)
    assert (frames, day.lost_ticks) == (day.frames, 0)
    assert day.outcomes.total() == day.submitted
    assert labels > 0.8 * day.prompts > 0
    assert max(durations) > PERIODS // 2 * DRIVING_S
    assert {"profile", "forecast", "distraction", "style"} <= day.answered
