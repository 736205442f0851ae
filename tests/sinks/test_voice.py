import fcntl
import os
import shutil
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest

from driveload.core.advice import ADVICE, SAYING_S
from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.core.settings import Section
from driveload.estimators.advisor.announcer import HEARD_S
from driveload.sinks import Feed, voice
from driveload.sinks.voice import SENTENCES, SLOWEST, Voice, VoiceSettings, speak
from support.advisor import MOTORWAY, Journey, hung_speaker
from support.api import until
from support.running_car import car

SAMPLES_A_SECOND = 22_050
real = pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")


@pytest.fixture(autouse=True)
def _own_devices(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{tmp_path}/none")


def into(path, target=None):
    """A device of ALSA's own that adds what is played to a file."""
    target = target or f"|cat >> {path}"
    with (path.parent / ".asoundrc").open("a") as devices:
        print(f'pcm.{path.name} {{ type file; slave.pcm null; format raw; file "{target}" }}', file=devices)
    return path.name


@contextmanager
def loudspeaker(path):
    """Such a device that takes the sound only as fast as it is heard, so that speech can be cut short."""
    pipe = path.with_suffix(".pipe")
    os.mkfifo(pipe)
    path.touch()

    def listen():
        with pipe.open("rb", 0) as source, path.open("ab", 0) as heard:
            while chunk := source.read(2048):
                time.sleep(heard.write(chunk) / (2 * SAMPLES_A_SECOND))

    with pipe.open("r+b", 0) as kept_open:
        fcntl.fcntl(kept_open, fcntl.F_SETPIPE_SZ, 4096)
        threading.Thread(target=listen, daemon=True).start()
        yield into(path, pipe)


def sound(path):
    return np.fromfile(path, "<i2").astype(float)


def state(advice, deliver=()):
    return {"advice": advice, "messages": {"deliver": deliver}}


def is_running(pid):
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return False
    return True


@real
@pytest.mark.parametrize("language", SENTENCES)
def test_each_sentence_is_real_speech_that_fits_its_turn(tmp_path, language):
    lengths = set()
    for advice in ADVICE:
        assert speak(VoiceSettings(language, SLOWEST, into(tmp_path / advice)), advice) is None
        heard = sound(tmp_path / advice)
        power, hertz = np.abs(np.fft.rfft(heard)) ** 2, np.fft.rfftfreq(len(heard), 1 / SAMPLES_A_SECOND)
        assert 1 < len(heard) / SAMPLES_A_SECOND < SAYING_S
        assert np.flatnonzero(np.abs(heard) > 200)[-1] / SAMPLES_A_SECOND < HEARD_S[advice]
        assert heard.std() > 1000
        assert power[(hertz > 70) & (hertz < 4000)].sum() > 0.8 * power.sum()
        lengths.add(len(heard))
    assert len(lengths) == len(ADVICE)


@real
def test_it_breaks_off_for_a_manoeuvre_and_then_says_the_whole_sentence(tmp_path, monkeypatch):
    played, whole = tmp_path / "played", tmp_path / "whole"
    speak(VoiceSettings(rate=SLOWEST, device=into(whole)), "slow_down")
    journey = Journey(monkeypatch).on(**MOTORWAY)

    def drive(seconds, **signals):
        for each in journey.drive(seconds, 150, **signals):
            sink(round(each["t"] * SECOND), each, b"")

    with loudspeaker(played) as device, closing(Voice(VoiceSettings(rate=SLOWEST, device=device))) as sink:
        until(lambda: sink.health()["state"] == "ok")
        while not journey.given:
            drive(0.5, abs=0)
        until(lambda: sound(played).any())
        drive(0.3, abs=1)
        assert (journey.states[-1]["why"]["reason"], journey.states[-1]["advice"]) == ("stability_control", None)
        while len(journey.given) < 2 and journey.t < 30 * SECOND:
            drive(0.5, abs=0)
        until(lambda: played.read_bytes().endswith(whole.read_bytes()))
    broken_off, spoken = (np.count_nonzero(sound(played)[: -len(sound(whole))]), np.count_nonzero(sound(whole)))
    assert 0 < broken_off < 0.8 * spoken


@real
@pytest.mark.slow
def test_the_car_speaks_to_a_speeding_driver_and_is_silent_before(tmp_path):
    played, expected = tmp_path / "played", tmp_path / "expected"
    speak(VoiceSettings(device=into(expected)), "slow_down")
    assert sound(expected).any()
    with car(f'[voice]\ndevice = "{into(played)}"') as driven:
        driven.ignite()
        until(lambda: driven.api.status()["voice"]["state"] == "ok")
        assert not sound(played).any()
        driven.api.set_context(speed_limit=30, road_condition="slippery", lasts=60)
        until(lambda: (state := driven.api.state) and state["advice"] == "slow_down")
        until(lambda: played.read_bytes().endswith(expected.read_bytes()))


@real
@pytest.mark.parametrize(
    ("settings", "words"),
    [(VoiceSettings(device="absent"), "device 'absent' cannot be opened"), (VoiceSettings("zz"), "does not exist")],
)
def test_a_fault_is_told_at_the_start(caplog, settings, words):
    with closing(Voice(settings)) as sink:
        until(lambda: sink.health()["state"] == "failed")
    assert words in sink.health()["problem"]
    assert words in caplog.text


@pytest.mark.slow
def test_run_and_doctor_say_that_espeak_is_absent(tmp_path, monkeypatch, driveload):
    monkeypatch.setenv("PATH", str(tmp_path))
    with car("[voice]") as driven:
        until(lambda: driven.api.status()["voice"]["state"] == "failed")
        assert "espeak-ng is not installed" in driveload("doctor", "--wait", 0, fails=True).stdout
    (tmp_path / "car.toml").write_text('vehicle = "none"\n[voice]')
    assert "espeak-ng is not installed" in driveload("doctor", "--config", tmp_path / "car.toml", fails=True).stdout


def test_ticks_go_on_while_the_speaker_hangs_and_it_is_ended(tmp_path, monkeypatch):
    notes = hung_speaker(tmp_path, monkeypatch)
    with closing(Voice(VoiceSettings())) as sink:
        sink(0, state("stop"), b"")
        pid, sentence = until(notes.read_text).split(" ", 1)
        for tick in range(1, 1000):
            sink(tick * SECOND // 10, state("stop" if tick < 50 else None), b"")
        assert is_running(pid)
        assert "safe place" in sentence
        monkeypatch.setattr(voice, "PATIENCE_S", 0.3)
        sink(100 * SECOND, state("brake"), b"")
        until(lambda: sink.health()["problem"])
        assert "hung" in sink.health()["problem"]
        assert not any(is_running(line.split()[0]) for line in notes.read_text().splitlines())


def test_advice_of_a_tick_that_is_made_up_after_a_stall_is_not_spoken(tmp_path, monkeypatch):
    notes = hung_speaker(tmp_path, monkeypatch)
    with closing(Voice(VoiceSettings())) as sink:
        until(lambda: sink.health()["state"] == "ok")
        sink.begin(Feed(None, lateness=lambda: 2 * SECOND))
        sink(0, state("stop"), b"")
        time.sleep(0.2)
        sink.begin(Feed(None))
        sink(SECOND, state("brake"), b"")
        assert "brake" in until(notes.read_text).splitlines()[0]


@pytest.mark.parametrize("then", [state(None), state("speed_up", deliver=[1])])
def test_it_falls_silent_when_advice_is_withdrawn_or_a_client_speaks(tmp_path, monkeypatch, then):
    notes = hung_speaker(tmp_path, monkeypatch)
    with closing(Voice(VoiceSettings())) as sink:
        sink(0, state("speed_up"), b"")
        pid = until(notes.read_text).split()[0]
        sink(SECOND, then, b"")
        until(lambda: not is_running(pid))
        assert sink.health()["problem"] is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('language = "ja"', "one of en, de"),
        ('language = "en/../x"', "one of en, de"),
        ("rate = 20", "words a minute"),
        ('device = "file:|ls"', "sound device's name"),
        ('stop = "Stop!"', "unknown key"),
    ],
)
def test_mistaken_settings(text, words):
    with pytest.raises(UserError, match=words):
        Section.parse(text, "car.toml").read(VoiceSettings)


def test_a_locale_names_a_voice():
    settings = Section.parse('language = " en_US "', "car.toml").read(VoiceSettings)
    assert (settings.language, settings.sentence("slow_down")) == ("en-us", "Please slow down.")
