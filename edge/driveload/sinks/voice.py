"""Speaks advice through espeak-ng. A tick only tells the voice's own thread what to say."""

import logging
import re
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from driveload.core.advice import ADVICE, SAYING_S, Advice
from driveload.core.records import SECOND
from driveload.core.settings import within
from driveload.core.state import State
from driveload.core.text import for_terminal
from driveload.sinks import Feed, Health, Output, OutputSettings
from driveload.vehicles.model import Vehicle

SLOWEST, FASTEST = 130, 300  # words a minute. Any slower, and a sentence would outlast its turn
# In the order of ADVICE. They are not settings, since a driver must never be told just to stop.
SENTENCES = {
    "en": (
        "You may speed up, if it is safe.",
        "Please slow down.",
        "Please brake gently.",
        "Please find a safe place to stop.",
    ),
    "de": (
        "Wenn es sicher ist, können Sie schneller fahren.",
        "Bitte fahren Sie langsamer.",
        "Bitte bremsen Sie sanft.",
        "Bitte halten Sie an einer sicheren Stelle.",
    ),
    "fr": (
        "Vous pouvez accélérer, si c'est sans danger.",
        "Veuillez ralentir.",
        "Veuillez freiner doucement.",
        "Cherchez un endroit sûr pour vous arrêter.",
    ),
    "es": (
        "Puede acelerar, si es seguro.",
        "Reduzca la velocidad.",
        "Frene con suavidad.",
        "Busque un lugar seguro para detenerse.",
    ),
}

log = logging.getLogger(__name__)

PROGRAM = "espeak-ng"
PATIENCE_S = SAYING_S + 2  # which is when the next message may begin
_LOOK_S = 0.05


def _language(text: str) -> str:
    language = text.strip().lower().replace("_", "-")
    if not (re.fullmatch(r"[a-z]{2}([-+][a-z0-9+-]{1,40})?", language) and language[:2] in SENTENCES):
        raise ValueError(f"must be one of {', '.join(SENTENCES)}, or an espeak-ng voice of one, as en-us or de+f3")
    return language


def _device(text: str) -> str | None:
    if not re.fullmatch(r"[\w:=,.@ -]*", text.strip()):  # ALSA would run one with a |
        raise ValueError("must be a sound device's name, such as plughw:1")
    return text.strip() or None


@dataclass(frozen=True, slots=True)
class VoiceSettings(OutputSettings):
    language: Annotated[str, _language] = "en"  # an espeak-ng voice, such as en-us or de+f3
    rate: Annotated[int, within(SLOWEST, FASTEST, "words a minute")] = 160
    device: Annotated[str | None, _device] = None

    def open(self, vehicle: Vehicle | None, interfaces: Sequence[str], speed: float) -> "Voice":
        return Voice(self)

    def trial(self) -> str | None:
        return speak(self, None)

    def sentence(self, advice: Advice) -> str:
        return SENTENCES[self.language[:2]][ADVICE.index(advice)]


class Voice(Output):
    """It begins with a silent trial, so that a fault is known before the first advice."""

    def __init__(self, settings: VoiceSettings) -> None:
        self._settings = settings
        self._advice: Advice | None = None
        self._began = 0
        self._lateness: Callable[[], int] = lambda: 0
        self._wanted: list[Advice] = []  # one or none. Each wish is a new list, which ends the speech of the last
        self._changed = threading.Event()
        self._closed = False
        self._health: Health = {"state": "checking", "problem": None}
        self._thread = threading.Thread(target=self._work, name="voice", daemon=True)
        self._thread.start()

    def begin(self, feed: Feed) -> None:
        self._lateness = feed.lateness

    def __call__(self, t: int, state: State, line: bytes) -> None:
        if state["messages"]["deliver"] and self._wanted:
            self._want([])
        if (advice := state["advice"]) == self._advice:
            return
        late = self._lateness() > SECOND
        if advice and not late:
            self._want([advice])
        elif late or t - self._began < SAYING_S * SECOND:  # it was withdrawn
            self._want([])
        self._advice, self._began = advice, t

    def health(self) -> Health:
        return self._health

    def close(self) -> None:
        self._closed = True
        self._want([])
        self._thread.join(1)

    def _want(self, wanted: list[Advice]) -> None:
        self._wanted = wanted
        self._changed.set()

    def _work(self) -> None:
        problem = speak(self._settings, None, lambda: self._closed)
        spoken: list[Advice] = []
        while not self._closed:
            if problem and problem != self._health["problem"]:
                log.warning("advice is published, but not spoken: %s", problem)
            self._health = {"state": "failed" if problem else "ok", "problem": problem}
            self._changed.wait()
            self._changed.clear()
            if (wanted := self._wanted) and wanted is not spoken:
                spoken = wanted
                problem = self._say(wanted)

    def _say(self, wanted: list[Advice]) -> str | None:
        return speak(self._settings, wanted[0], lambda: self._wanted is not wanted)


def speak(settings: VoiceSettings, advice: Advice | None, cancelled: Callable[[], bool] = bool) -> str | None:
    """Waits until it is said, and returns what went wrong, with its mend. No advice makes it a silent trial."""
    command = [PROGRAM, "-b", "1", "-v", settings.language, "-s", str(settings.rate)]
    command += ["-d", settings.device] if settings.device else []
    command += [settings.sentence(advice)] if advice else ["-a", "0", "-z", "a"]
    try:
        speaker = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    except FileNotFoundError:
        return f"{PROGRAM} is not installed; on Debian: sudo apt-get install {PROGRAM}"
    except OSError as error:
        return f"{PROGRAM} cannot be started: {error.strerror}"
    with speaker:
        ends = time.monotonic() + PATIENCE_S
        while not cancelled() and time.monotonic() < ends:
            with suppress(subprocess.TimeoutExpired):
                complaints = speaker.communicate(timeout=_LOOK_S)[1].decode(errors="replace")
                return _problem(settings, speaker.returncode, complaints.splitlines())
        speaker.kill()
    return None if cancelled() else f"{PROGRAM} hung; check the sound device"


def _problem(settings: VoiceSettings, status: int, complaints: list[str]) -> str | None:
    if status:
        reason = f"{for_terminal(complaints[-1]):.200}" if complaints else f"status {status}"
        return f"{PROGRAM} failed ({reason}); check `language` under [voice] against: {PROGRAM} --voices"
    if any(line.startswith("error:") for line in complaints):  # it succeeds even with nowhere to play
        device = f"the sound device '{settings.device}'" if settings.device else "the default sound device"
        return (
            f"{device} cannot be opened; plug in a speaker, and give a name from `aplay -L` as `device` under [voice]"
        )
    return None
