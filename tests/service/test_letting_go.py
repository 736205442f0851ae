import gc
import weakref

from support.study_car import virtual_car


def test_an_ended_drive_gives_its_memory_back_without_the_collector(tmp_path):
    """In the car a full collection is hours away, and what was there at the start is frozen against it."""
    with virtual_car(tmp_path, driver="Ann") as car:
        gc.disable()
        try:
            car.go(1, speed=50)
            ended = weakref.ref(car.session.runtime.engine)
            car("set_driver", driver="Bob")
            assert ended() is None
        finally:
            gc.enable()
