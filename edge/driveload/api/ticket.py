"""A submitted message, seen through to its outcome whatever happens to the runtime meanwhile."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from driveload.api.exchange import RETRY_S, Exchange, LostError, Subscription, reply_to
from driveload.api.protocol import LATE_S, LOST_S, Json, RefusedError
from driveload.core.messages import LAST_WORD_S, LONGEST_PAUSE_S, RESUMES_AS, Message, SpeechStatus

Outcome = Literal["deliver", "expired", "cancelled"]
Callback = Callable[[], object] | None

_HEAD_START_S = 0.1  # of a callback on the next, so that quick ones stay in order and one that speaks can be paused


class Callbacks(NamedTuple):
    deliver: Callback
    drop: Callback
    pause: Callback
    resume: Callback


class Ticket:
    """`outcome` is None until the message is to be given, or never will be. `speech` then follows a pausable one."""

    def __init__(self, watch: Subscription, line: list["Ticket"], text: str, message: Message, on: Callbacks) -> None:
        """`line` has the client's unsettled tickets, which go to the runtime in that order."""
        self.text = text
        self.outcome: Outcome | None = None
        self.speech: SpeechStatus | None = None
        self._watch, self._line, self._message, self._on = watch, line, message, on
        self._expires = time.monotonic() + message.deadline
        self._talk: Exchange | None = None
        self._released_at: float | None = None  # the runtime has said deliver, and nobody has yet been told
        self._ends: float | None = None  # while the user is speaking a pausable message
        if message.priority == "critical":
            self.outcome = "deliver"
            with watch.changed:
                line.append(self)
            _start(self._announce)
            _start(self._call_back)
        else:
            self._pursue_anew()

    def wait(self, timeout: float | None = None) -> bool:
        """True means give the message now. If its moment passed before this call, it waits for another."""
        with self._watch.changed:
            self._watch.changed.wait_for(self._is_settled, timeout)
            return self.outcome == "deliver"

    def cancel(self) -> None:
        self._withdraw("dropped")

    def finish(self) -> None:
        """Says that a pausable message has been given to its end, so that the next need not wait for its `duration`."""
        self._withdraw("finished")

    def _withdraw(self, ending: SpeechStatus) -> None:
        with self._watch.changed:
            self._end("cancelled", ending)
            if self._talk:
                self._talk.abort()

    def _end(self, outcome: Outcome, ending: SpeechStatus = "dropped") -> None:
        """Whichever applies, unless it has ended already."""
        with self._watch.changed:
            self.outcome = self.outcome or outcome
            if self._is_under_way():
                self.speech = ending
            self._watch.changed.notify_all()

    def _is_under_way(self) -> bool:
        return self.speech in ("speaking", "paused")

    def _needs_runtime(self) -> bool:
        return self.outcome is None or self._is_under_way()

    def _is_settled(self) -> bool:
        if self.outcome is None and self._released_at is not None:
            if self._watch.closed:
                self.outcome = "cancelled"
            elif time.monotonic() - self._released_at <= LATE_S:
                self.outcome = "deliver"
                if self._message.pausable:
                    self.speech, self._ends = "speaking", time.monotonic() + self._message.duration
                    self._watch.changed.notify_all()
            elif time.monotonic() > self._expires:
                self.outcome = "expired"
            elif not self._talk:
                self._pursue_anew()
        return self.outcome is not None

    def _pursue_anew(self) -> None:
        with self._watch.changed:
            self._released_at = None
            self._line.append(self)
        _start(self._pursue)

    def _pursue(self) -> None:
        while self._await_turn():
            try:
                self._offer()
                break
            except (LostError, RefusedError):  # its fields are sound, so the runtime can only have been full
                self._pause_unguided()
                if self._needs_runtime():
                    time.sleep(RETRY_S)
                if time.monotonic() > self._expires:
                    self._end("expired")
        with self._watch.changed:
            self._line.remove(self)
            self._watch.changed.notify_all()
            to_tell = (self._on.deliver or self.outcome) and self._is_settled()
        if to_tell:
            self._call_back()

    def _await_turn(self) -> bool:
        watch = self._watch
        with watch.changed:
            while self._needs_runtime():
                remaining = self._expires - time.monotonic()
                if watch.closed:
                    self._end("cancelled")
                elif watch.state and all(earlier._talk for earlier in self._line[: self._line.index(self)]):
                    return True
                elif remaining <= 0 and not watch.state:
                    self._end("expired")
                else:
                    watch.changed.wait(RETRY_S)
            return False

    def _offer(self) -> None:
        watch = self._watch
        try:
            with watch.lasting(self._request()) as ongoing:
                with watch.changed:
                    if not (self._needs_runtime() and watch.state):
                        raise ConnectionAbortedError
                    self._talk = ongoing
                    watch.changed.notify_all()
                ongoing.socket.settimeout(None)
                if self.outcome is None:
                    self._hear_outcome(*ongoing.read())
                while self._is_under_way():
                    self._hear_of_speech(*ongoing.read())
        finally:
            self._talk = None

    def _hear_outcome(self, update: Json, true_at: float) -> None:
        changed = self._watch.changed
        if update["outcome"] != "deliver":
            self._end(update["outcome"])
            return
        with changed:
            self._released_at = true_at
            if not self._message.pausable:
                return
            # Its turn lasts only as long as this connection, which is kept if the user takes the turn in time.
            changed.notify_all()
            if self._on.deliver:
                self._is_settled()
            if not changed.wait_for(lambda: self.outcome, true_at + LATE_S - time.monotonic()):
                self._released_at = -math.inf
        if self.speech:
            _tell(self._on.deliver)

    def _hear_of_speech(self, update: Json, true_at: float) -> None:
        """A `deliver` is of the rest of the message, which was submitted anew after the runtime was lost."""
        if update["outcome"] == "pause":
            self._pause(update["remaining"])
        elif update["outcome"] not in ("resume", "deliver"):
            self._end("cancelled", "finished" if update["outcome"] == "finished" else "dropped")
        elif time.monotonic() - true_at > LATE_S:
            raise TimeoutError("the moment to resume has passed")
        elif self._change("paused", "speaking"):
            self._ends = time.monotonic() + self._message.duration
            _tell(self._on.resume)

    def _pause_unguided(self) -> None:
        """Without the runtime, nothing would warn of a manoeuvre."""
        if self._ends is None:
            return
        if (remaining := self._ends - time.monotonic()) > LAST_WORD_S:
            self._pause(round(remaining, 1))
        else:
            self._end("deliver", "finished")

    def _pause(self, remaining: float) -> None:
        if self._change("speaking", "paused"):
            self._message = replace(self._message, priority=RESUMES_AS, duration=remaining)
            self._ends, self._expires = None, time.monotonic() + LONGEST_PAUSE_S
            _tell(self._on.pause)

    def _change(self, old: SpeechStatus, new: SpeechStatus) -> bool:
        """Fails if the user has ended it meanwhile."""
        with self._watch.changed:
            if self.speech != old:
                return False
            self.speech = new
            return True

    def _announce(self) -> None:
        """The runtime is not asked about a critical message, only told, so that it keeps the next one back."""
        with suppress(LostError, RefusedError):
            reply_to(self._watch.remote, self._request(), LOST_S)
        with self._watch.changed:
            self._line.remove(self)
            self._watch.changed.notify_all()

    def _request(self) -> Json:
        request = {
            "request": "submit",
            "text": self.text,
            "priority": self._message.priority,
            "duration": self._message.duration,
            "deadline": round(max(self._expires - time.monotonic(), 0), 1),
        }
        if self._message.modality != "speech":  # which a runtime of an earlier release would refuse
            request["modality"] = self._message.modality
        return request | {"pausable": True} if self._message.pausable else request

    def _call_back(self) -> None:
        if self.speech == "dropped":
            if self._ends is not None:
                _tell(self._on.pause)
            _tell(self._on.drop)
        elif not self.speech and (callback := self._on.deliver if self.outcome == "deliver" else self._on.drop):
            callback()


def _start(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, name="driveload message", daemon=True)
    thread.start()
    return thread


def _tell(callback: Callback) -> None:
    if callback:
        _start(callback).join(_HEAD_START_S)
