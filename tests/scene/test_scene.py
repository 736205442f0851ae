"""`driveload scene`, on short recordings of a made-up simulator whose screens show CamVid's stills."""

import json
from dataclasses import replace

import cv2
import numpy as np
import onnx
import pandas as pd
import pytest
from PIL import Image

from driveload.bundle import container
from driveload.bundle.model import flatten
from driveload.core.errors import UserError
from driveload.core.records import MISSING
from driveload_tools import measures
from driveload_tools.scene.classes import NO_OBJECT, Classes
from driveload_tools.scene.clocks import Clocks, agreed_line
from driveload_tools.scene.following import Follower, places_of
from driveload_tools.scene.footage import Frame
from driveload_tools.scene.mapping import map_gaze
from driveload_tools.scene.objects import Model
from driveload_tools.scene.screens import Screens
from driveload_tools.scene.tracker import Tracker
from support.recordings import samples_in
from support.simulator_room import CLASSES, Room, write_video
from support.style import bundle_with, small_models

pytestmark = pytest.mark.slow

GRID = np.array([(x, y) for x in (0.1, 0.4, 0.6, 0.9) for y in (0.2, 0.6)])
approx = pytest.approx


@pytest.fixture(scope="module")
def stills(data):
    return sorted((data / "camvid/train").glob("*.jpg"))[70::41]


@pytest.fixture(scope="module")
def room(stills):
    return Room(stills, 2.6, size=(640, 360), rate=15, screens_rate=15, away=((1.5, 1.7),), glances=8)


@pytest.fixture(scope="module")
def recorded(room, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recorded")
    (folder / "classes.toml").write_text(CLASSES)
    (folder / "masks").mkdir()
    for number, t in enumerate(room.screens_times):
        cv2.imwrite(str(folder / f"masks/{number}.png"), room.shown(t, ".png"))
    return room.record(folder)


@pytest.fixture(scope="module")
def out(room, recorded, driveload):
    folder = recorded[0].parent
    objects = "--masks", folder / "masks", "--classes", folder / "classes.toml"
    outputs = "--out", folder / "P1.csv", "--check", folder / "check.mp4"
    driveload("scene", *recorded, "--fov", room.panel_fov, *objects, *outputs)
    return folder / "P1.csv"


def test_gaze_gets_its_time_its_place_and_its_object(room, out):
    table, (t, places, _) = pd.read_csv(out), room.gaze()
    assert table["t"].to_numpy() == approx(t + room.offset, abs=0.02)
    away, ahead = (t > 1.5) & (t < 1.7), (t < 1.1) | (t > 2.1)
    assert {*table["status"]} >= {"object", "no_match", "no_gaze"}
    assert table[away].iloc[:, 2:].isna().all(axis=None)
    assert table["gaze_x"][ahead].notna().mean() > 0.95
    errors = np.abs(table[["screen_x", "screen_y"]] - places).max(axis=1)
    assert errors.median() < 0.003
    assert errors[ahead].max() < 0.01
    seen = table["gaze_object"].notna()
    truth = [room.shown(at, ".png")[int(y * 360), int(x * 480)] for at, x, y in table[seen].iloc[::9, [0, 2, 3]].values]
    assert np.mean(table["gaze_object"][seen][::9] == truth) > 0.85
    video = cv2.VideoCapture(str(out.with_name("check.mp4")))
    assert (video.get(cv2.CAP_PROP_FRAME_COUNT), video.read()[1].shape) == (len(room.times), (360, 640 + 480, 3))


def test_the_table_becomes_a_study_and_its_gaps_are_missing_at_once(out, tmp_path, in_process, notices):
    objects = pd.read_csv(out)["gaze_object"].dropna()
    in_process("import", "table", out, "--out", tmp_path / "study", "--driver", "P1")
    assert "unknown" not in notices.text
    commonest = int(objects.mode()[0])
    share = measures(tmp_path / "study", only="object")[f"object_{commonest}_share"][0]
    assert share == approx((objects == commonest).mean(), abs=0.15)
    lost = [name for at, name, steps in samples_in(out) if steps == MISSING and at == approx(1.6, abs=0.004)]
    assert lost == ["gaze_x", "gaze_y", "gaze_object"]


def test_the_style_model_takes_it_beside_the_simulators_log(out, tmp_path, in_process):
    t, gaze = np.arange(400) / 20, pd.read_csv(out).query("t < 1.4")
    pd.concat(gaze.assign(t=gaze["t"] + second) for second in range(19)).to_csv(tmp_path / "gaze.csv", index=False)
    car = {"t": t, "speed": 40 + np.sin(t), "automation": 1, "accelerator": 0, "brake": 20 * ((t > 10) & (t < 11))}
    pd.DataFrame(car).to_csv(tmp_path / "car.csv", index=False)
    (tmp_path / "both.toml").write_text("files = [{ name = 'car.csv' }, { name = 'gaze.csv', start = -0.4 }]")
    (tmp_path / "car.dlm").write_bytes(container.pack(*flatten(bundle_with(small_models()).models)))
    options = "--mapping", tmp_path / "both.toml", "--model", tmp_path / "car.dlm", "--use", "style=implicit"
    last = json.loads(in_process("replay", tmp_path / "car.csv", *options, "--rate", 1).stdout.splitlines()[-1])
    assert {"grip", "gaze", "semantics"} & {*last["style"]["estimate"]["missing"]} == {"grip"}


def test_another_drive_is_refused_and_nothing_is_written(room, recorded, tmp_path, in_process):
    other = write_video(tmp_path / "other.mp4", map(replace(room, stills=room.stills[3:]).shown, (0, 0.1, 0.2)), 15)
    short = write_video(tmp_path / "short.mp4", map(room.seen, room.times[:4]), 15)
    words = "scene", short, recorded[1], other, "--fov", 56, "--out", tmp_path / "a.csv", "--check", tmp_path / "a.mp4"
    assert "cannot be lined up" in in_process(*words, fails=True).stderr
    assert "no gaze could be mapped" in in_process(*words, "--offset", 0, fails=True).stderr
    assert not (tmp_path / "a.csv").exists()


def test_the_clocks_follow_a_drift_and_pass_over_a_repeated_street():
    t = np.arange(0, 600, 50.0)
    moments = 12.5 + 1.001 * t + np.resize([0.015, -0.015], len(t))
    moments[3] += 200
    assert agreed_line(np.column_stack([t, moments])) == approx(Clocks(12.5, 0.001), abs=0.01, rel=0)
    assert agreed_line(np.column_stack([t, moments])).drift == approx(0.001, rel=0.05)
    assert agreed_line(np.column_stack([t, t + 30 * (t > 300)])) is None  # one recording was paused


@pytest.mark.parametrize("error", [-0.06, 0.06])
def test_at_a_cut_the_place_and_the_object_come_from_the_frame_that_was_seen(room, tmp_path, error):
    room = replace(room, seconds=0.6, offset=0.14, still_s=0.39, away=())
    video, gaze, shown = room.record(tmp_path)
    tracker, screens = Tracker(video, gaze, None), Screens(shown, room.panel_fov)

    def which_still(frame):
        return np.full((1, 1), frame.t // room.still_s, np.uint8)

    mapped = map_gaze(tracker, screens, Clocks(room.offset + error), which_still)
    assert mapped.places == approx(room.gaze()[1], abs=0.01)
    at_frames = tracker.times.searchsorted(room.times[:-1])
    assert list(mapped.objects[at_frames]) == list((room.times[:-1] + room.offset) // room.still_s)


def followed(room, screens, t=0.3):
    points = room.points_of(t, GRID)
    return places_of(points, Follower(screens).see(t, room.seen(t), [screens.first], points).sightings)


def test_each_of_three_angled_screens_has_its_own_homography(stills, tmp_path):
    room = Room(stills, 1, panels=3, panel_fov=30, glances=0, pace=0)
    cv2.imwrite(str(tmp_path / "wide.png"), room.shown(0))
    screens = Screens(tmp_path / "wide.png", 90, 3)
    assert followed(room, screens) == approx(GRID, abs=0.005)
    edges = np.array([(0, 0.5), (1 / 3, 0.5), (5 / 6, 0.5), (0.5, 0)])
    assert screens.angles(edges) == approx(np.array([(-45, 0), (-15, 0), (30, 0), (0, 11.36)]), abs=0.01)


def test_a_photo_is_matched_by_what_surrounds_the_screen(stills, tmp_path):
    class Bordered(Room):
        def shown(self, t):
            picture = cv2.imread(str(stills[2]))
            picture[60:260, 90:390] = super().shown(t)[60:260, 90:390]
            return picture

    room = Bordered(stills, 3)
    cv2.imwrite(str(tmp_path / "photo.jpg"), room.seen(0))
    corners = room.points_of(0, np.array([(90, 60), (390, 60), (390, 260), (90, 260)]) / (480, 360)) * room.size
    screens = Screens(tmp_path / "photo.jpg", 40, corners=corners.tolist())
    on_screen = (GRID * (480, 360) - (90, 60)) / (300, 200)
    assert followed(room, screens, 1.6) == approx(on_screen, abs=0.015)


def test_gaze_far_from_all_that_matched_is_missing(stills, tmp_path):
    class Foggy(Room):
        def shown(self, t):
            picture = np.full((360, 480, 3), 150, np.uint8)
            picture[120:240, 20:140] = super().shown(t)[120:240, 20:140]
            return picture

    room = Foggy(stills, 1, pace=0)
    cv2.imwrite(str(tmp_path / "fog.png"), room.shown(0))
    screens = Screens(tmp_path / "fog.png", 56)
    places = followed(room, screens)
    assert places[1] == approx(GRID[1], abs=0.005)
    assert np.isnan(places[-2:]).all()


NEON = "timestamp [ns],gaze x [px],gaze y [px],worn,blink id,azimuth [deg],elevation [deg]\n"
EXPORTS = {
    "plain": {"gaze.csv": "Time (ms);X;Y\n100;160;90\n110;0;0\n120;160,0;270\n"},
    "Tobii": {
        "gaze.csv": "Recording timestamp\tSensor\tGaze point X\tGaze point Y\tGaze point 3D X\tGaze direction left X\t"
        "Pupil diameter left\n100\tEye Tracker\t160\t90\t1\t0,1\t3,5\n105\tGyroscope\t\t\t\t\t\n"
        "110\tEye Tracker\t\t\t\t\t\n120\tEye Tracker\t160\t270\t1\t\t3,5\n"
    },
    "Pupil Core": {
        "gaze_positions.csv": "gaze_timestamp,confidence,norm_pos_x,norm_pos_y\n"
        "500.10,0.9,0.25,0.75\n500.11,0.2,0.5,0.5\n500.12,0.9,0.25,0.25\n",
        "pupil_positions.csv": "pupil_timestamp,eye_id,confidence,norm_pos_x,norm_pos_y,diameter_3d\n"
        "500.105,1,0.9,0.1,0.1,3.5\n",
        "world_timestamps.csv": "# timestamps [seconds],pts\n" + "".join(f"{500 + n / 15},{n}\n" for n in range(39)),
    },
    "Neon": {
        "gaze.csv": NEON + "1700000000100000000,160,90,1.0,,1,1\n1700000000110000000,9,9,1.0,1,1,1\n"
        "1700000000120000000,160,270,1.0,,1,1\n",
        "3d_eye_states.csv": "timestamp [ns],pupil diameter left [mm]\n1700000000100000000,3.5\n",
        "world_timestamps.csv": "section id,recording id,timestamp [ns]\n"
        + "".join(f"a,b,{1_700_000_000 * 10**9 + n * 10**9 // 15}\n" for n in range(39)),
    },
}


@pytest.mark.parametrize("name", EXPORTS)
def test_trackers_exports_need_no_option(recorded, tmp_path, name):
    for file, text in EXPORTS[name].items():
        (tmp_path / file).write_text(text)
    tracker = Tracker(recorded[0], tmp_path if len(EXPORTS[name]) > 1 else tmp_path / "gaze.csv", None)
    gaze = tracker.samples.is_gaze
    assert tracker.times[gaze] == approx([0.1, 0.11, 0.12], abs=1e-5)
    assert tracker.points[gaze] == approx(np.array([(0.25, 0.25), (np.nan, np.nan), (0.25, 0.75)]), nan_ok=True)
    assert name == "plain" or np.nanmean(tracker.samples.pupils["pupil_left"]) == approx(3.5)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("t,gaze_x,gaze_y\n0,1,2\n", "camera_x=COLUMN:px"),
        ("t,a,b\n0,1,2\n", "camera_x=COLUMN:px"),
        (EXPORTS["Pupil Core"]["pupil_positions.csv"], "no gaze in the scene camera's picture"),
        ("t,x,y\n0,0.4,0.5\n", "in shares of the picture"),
        ("t,x,y\n0,960,540\n", "outside the video's 640 × 360 pixels"),
        (EXPORTS["Neon"]["gaze.csv"], "--video-start"),
    ],
)
def test_gaze_that_cannot_be_placed_is_refused(recorded, tmp_path, text, complaint):
    (tmp_path / "gaze.csv").write_text(text)
    with pytest.raises(UserError, match=complaint):
        Tracker(recorded[0], tmp_path / "gaze.csv", None)


def test_a_wide_lens_is_straightened(room, tmp_path, in_process):
    still, bending = replace(room, seconds=0.2, pace=0, glances=25), np.array([-0.25, 0.06, 0, 0, 0])
    pixels = np.mgrid[:360, :640][::-1].reshape(2, -1).T.astype(np.float32)
    straight = cv2.undistortPoints(pixels[:, None], still.camera, bending, P=still.camera).reshape(360, 640, 2)
    write_video(tmp_path / "wide.mp4", (cv2.remap(still.seen(t), straight, None, 1) for t in still.times), 15)
    ideal = still.points_of(0, GRID) * still.size - 0.5
    rays = np.column_stack([ideal, np.ones(len(GRID))]) @ np.linalg.inv(still.camera).T
    bent = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), still.camera, bending)[0][:, 0] + 0.5
    pd.DataFrame({"t": 7, "u": bent[:, 0], "v": bent[:, 1]}).to_csv(tmp_path / "gaze.csv", index=False)
    lens = {"camera_matrix": still.camera.tolist(), "distortion_coefficients": [bending.tolist()]}
    (tmp_path / "lens.json").write_text(json.dumps(lens))
    files = tmp_path / "wide.mp4", tmp_path / "gaze.csv", still.stills[0], "--lens", tmp_path / "lens.json"
    columns = "--channel", "camera_x=u:px", "--channel", "camera_y=v:px", "--video-start", 7
    in_process("scene", *files, *columns, "--fov", 56, "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    assert table[["screen_x", "screen_y"]].to_numpy() == approx(GRID, abs=0.005)
    assert (set(table["t"]), set(table["status"]), "gaze_object" in table) == ({7}, {"screens"}, False)


def classes_of(folder, text):
    (folder / "classes.toml").write_text(text)
    return Classes.read(folder / "classes.toml")


def test_masks_by_number_by_palette_and_by_colour(tmp_path):
    numbers = Image.fromarray(np.array([[1, 24, 14, 9]], np.uint8))
    numbers.save(tmp_path / "grey.png")
    numbers.putpalette([part for number in range(256) for part in (0, number, 200)])
    numbers.save(tmp_path / "palette.png")
    numbers.convert("RGBA").save(tmp_path / "colour.png")
    by_number = classes_of(tmp_path, "road = [1, 24]\ncar = 14")
    by_colour = classes_of(tmp_path, 'road = ["#0001c8", "#0018C8"]\ncar = "#000ec8"')
    for classes, name in (by_number, "grey"), (by_number, "palette"), (by_colour, "palette"), (by_colour, "colour"):
        assert classes.in_file(tmp_path / f"{name}.png").tolist() == [[0, 0, 1, NO_OBJECT]]
    for name, complaint in {"grey.png": "the class 24", "colour.png": "in colour", "a.jpg": "as PNG"}.items():
        with pytest.raises(UserError, match=complaint):
            Classes().in_file(tmp_path / name)
    with pytest.raises(UserError, match="both 'road' and 'car'"):
        classes_of(tmp_path, "road = 1\ncar = [1]")


def test_a_video_of_masks_goes_by_its_colours(room, recorded, tmp_path, in_process):
    mask = np.zeros((360, 480, 3), np.uint8)
    mask[:, :240], mask[:, 240:] = (142, 0, 0), (128, 64, 128)
    classes_of(tmp_path, 'road = "#804080"\ncar = "#00008e"')
    masks = "--masks", write_video(tmp_path / "masks.mp4", [mask] * 15, 15), "--classes", tmp_path / "classes.toml"
    short = write_video(tmp_path / "short.mp4", map(room.seen, room.times[:14]), 15)
    in_process("scene", short, *recorded[1:], *masks, "--offset", 0.4, "--fov", 56, "--out", tmp_path / "out.csv")
    table = pd.read_csv(tmp_path / "out.csv")
    early, late = table[table["t"] < 0.9], table[table["t"].between(1.1, 1.2)]
    assert list(early["gaze_object"]) == list(early["screen_x"] < 0.5)
    assert set(late["status"]) == {"screens"}  # the masks have ended


def test_a_users_own_model_gets_red_green_and_blue(tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> own (float[1, 3, 2, 4] x) => (float[1, 3, 2, 4] y) { y = Relu(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "own.onnx")
    picture = np.zeros((20, 40, 3), np.uint8)
    picture[:, :10, 2] = picture[:, 10:20, 1] = picture[:, 20:, 0] = 200
    model = Model(tmp_path / "own.onnx", classes_of(tmp_path, "sky = 2\ncar = 0"))
    assert model(Frame(0, 0, picture)).tolist() == [[1, NO_OBJECT, 0, 0]] * 2
    with pytest.raises(UserError, match="cannot be read as an ONNX model"):
        Model(tmp_path / "classes.toml", Classes())
