"""From pictures to the camera's channels. Only these five numbers leave the process."""

import math
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cache
from statistics import fmean
from typing import Any

import cv2

from driveload.sources.link import UP, Condition
from driveload.sources.sensors.camera.device import CHANNELS, PLACES, CameraSettings
from driveload.sources.sensors.camera.driver import Driver
from driveload.sources.sensors.camera.face import Eye, eye_state, head_pose
from driveload.sources.sensors.camera.networks import Networks, Picture, Points
from driveload.sources.sensors.camera.pictures import in_real_time
from driveload.sources.sensors.device import Readings
from driveload.sources.sensors.process import Turn, after_the_end
from driveload_native.gatekeeper import EYES_CLOSED

LARGEST = 1000  # pixels. A larger picture is halved, or the networks would see only some of its pixels
DARK = 20  # of 255
FROZEN_S = 0.5
# Of 255, on average. A video's key frames change a frozen picture too, but little, and in few of its pictures.
LARGE_CHANGE, ANY_CHANGE = 2.0, 0.03
RECENT, FEW = 12, 3  # pictures
REPEATED_S = 0.125  # for which a fast video may repeat each picture of a camera that poor light has slowed
UNSEEN_S = 5.0  # without a face, before health says so
EYE_EVERY_S = 0.09  # one eye is looked at, which costs nearly as much as the whole face
EYE_LASTS_S = 0.3
EYE_HIDDEN = 35  # degrees of yaw, from which the nose hides the farther eye
HEAD_JUMP = 10  # degrees, after which the eyes are no longer as they were seen

_MISSING: Readings = [(name, None) for name in CHANNELS]
_DARK = Condition("dark", "its picture is too dark; uncover it, or light the face with infrared")
_FROZEN = Condition("frozen", "its picture does not change; plug it in again")
_NO_FACE = Condition("no_face", "it does not see the driver; aim it with `driveload camera aim`")
_networks = cache(Networks)  # they are dear to load at each try of an absent camera


class Watcher:
    def __init__(self, settings: CameraSettings) -> None:
        cv2.setNumThreads(0)
        self._settings, self._networks = settings, _networks(settings.models_folder)
        self._driver = Driver(self._networks, PLACES[settings.driver])
        self._eyes: dict[int, tuple[float, Eye]] = {}  # and when each was seen
        self._pose = 0.0, 0.0
        self._sample: Picture | None = None
        self._changes = deque([True] * RECENT, RECENT)
        self._changed = self._stirred = self._stalled = self._seen = -math.inf
        self.condition = UP
        self.outline: Points | None = None  # the driver's mesh, in shares of the picture's width and height

    def see(self, t: float, picture: Picture) -> Readings:
        while max(picture.shape) > LARGEST:
            picture = cv2.resize(picture, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        sample = cv2.resize(picture, (80, 60), interpolation=cv2.INTER_NEAREST)
        frozen = self._is_frozen(t, sample)
        mesh = None if frozen else self._driver.mesh_in(picture, t)
        self.outline = None if mesh is None else mesh[:, :2] / picture.shape[1::-1]
        if _brightness(picture, mesh) < DARK:
            self.condition, self.outline = _DARK, None
        elif mesh is None:
            self.condition = _FROZEN if frozen else _NO_FACE if t - self._seen > UNSEEN_S else UP
        else:
            self.condition, self._seen = UP, t
            return self._measure(t, picture, mesh)
        return _MISSING

    def _is_frozen(self, t: float, sample: Picture) -> bool:
        """A live camera always has some noise."""
        change = math.inf if self._sample is None else cv2.norm(sample, self._sample, cv2.NORM_L1) / sample.size
        self._sample = sample
        self._changes.append(change > ANY_CHANGE)
        if change > LARGE_CHANGE:
            self._changed = t
        if change > ANY_CHANGE:
            self._stirred = t
        elif t - self._stirred > REPEATED_S:
            self._stalled = t
        return t - self._stalled <= FROZEN_S < t - self._changed and sum(self._changes) <= FEW

    def _measure(self, t: float, picture: Picture, mesh: Points) -> Readings:
        pose = head_pose(mesh)
        if math.dist(pose, self._pose) > HEAD_JUMP:
            self._eyes = {}
        self._pose = pose
        eyes = self._look_at_eyes(t, picture, mesh, pose[0])
        yaw, pitch = pose[0] + self._settings.mount_yaw, pose[1] + self._settings.mount_pitch
        eye_yaw, eye_pitch, closure = map(fmean, zip(*eyes, strict=True))
        gaze = (None, None) if closure >= EYES_CLOSED else (yaw + eye_yaw, min(max(pitch + eye_pitch, -90), 90))
        return list(zip(CHANNELS, (yaw, min(max(pitch, -90), 90), *gaze, closure), strict=True))

    def _look_at_eyes(self, t: float, picture: Picture, mesh: Points, yaw: float) -> list[Eye]:
        """They take turns."""
        in_sight = [int(yaw > 0)] if abs(yaw) > EYE_HIDDEN else [0, 1]
        ages = {which: t - self._eyes[which][0] if which in self._eyes else math.inf for which in in_sight}
        for which, age in ages.items():
            if age > EYE_LASTS_S or (age == max(ages.values()) and min(ages.values()) >= EYE_EVERY_S):
                self._eyes[which] = t, eye_state(mesh, which, *self._networks.eye(picture, mesh, which))
                ages[which] = 0
        return [self._eyes[which][1] for which in in_sight]


def _brightness(picture: Picture, mesh: Points | None) -> float:
    """Of the face if there is one, since infrared lights little else."""
    if mesh is not None:
        x, y, width, height = cv2.boundingRect(mesh[:, :2].astype("int32"))
        picture = picture[max(y, 0) : y + height, max(x, 0) : x + width]
    return fmean(cv2.mean(picture[::8])[:3]) if picture.size else 0


def watch(settings: CameraSettings, news: Mapping[str, Any]) -> Iterator[Turn]:
    watcher = Watcher(settings)
    for t, picture in in_real_time(settings):
        yield Turn(watcher.see(t, picture), watcher.condition)
    yield from after_the_end(CHANNELS)
