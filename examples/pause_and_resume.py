"""Reads a message out word by word, and stops while the driver is in a manoeuvre. First start: driveload demo"""

import threading
import time

from driveload.api import Client

TEXT = "Ann writes that the meeting has moved to the second floor and begins at ten"
WORD_S = 0.4
may_speak = threading.Event()


def pause() -> None:
    may_speak.clear()
    print("(paused)", flush=True)


with Client() as car:
    words = TEXT.split()
    may_speak.set()
    ticket = car.submit(
        TEXT, duration=len(words) * WORD_S, on_pause=pause, on_resume=may_speak.set, on_drop=may_speak.set
    )
    if ticket.wait():
        for word in words:
            may_speak.wait()
            if ticket.speech == "dropped":
                print("(dropped)", flush=True)
                break
            print(word, flush=True)
            time.sleep(WORD_S)
        ticket.finish()
