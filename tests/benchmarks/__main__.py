"""Times driveload beside its peers, and fails if a target is missed: python tests/benchmarks [NAME...]"""

import sys
from compileall import compile_dir
from importlib import import_module
from pathlib import Path

# Each is a module here, whose `figures()` yields measure.Figure.
BENCHMARKS = {
    "body": "Heartbeats and skin responses, against NeuroKit2",
    "body_sensors": "A 500 Hz eye tracker, by each way in",
    "camera": "A cabin camera's frame, against MediaPipe's face mesh, and how well it sees",
    "camera_distraction": "What a camera adds to distraction, on SIM1 with coarser gaze and no pupils",
    "commands": "The everyday commands, on short and long inputs, and the client's calls",
    "eyes": "The detectors of a 500 Hz eye tracker, and replay of its table",
    "formats": "Replay of one drive in each log format, and of a full CAN FD bus",
    "frames": "Frames in memory to posterior, against decoding alone",
    "inception": "A small InceptionTime's scores, which take some minutes to train",
    "live": "Recording and estimating a live bus, as a whole process",
    "measures": "A study's measures on SIM1, against pydre",
    "memory": "Peak memory of the runtime, with every estimator on",
    "microphone": "The microphone's share of a core, and how well it hears",
    "minirocket": "MINIROCKET, for each window, against the faster of aeon and sktime-cython",
    "recursion": "The recursion alone",
    "replay": "Replay of a candump, as a whole process",
    "roads": "A lookup on a large map, against one on a small map",
    "scene": "Mapping gaze onto a simulator's screens, against matching every frame afresh",
    "screen": "The timing error of the detection task in a browser",
    "segmentation": "Training DeepLabV3+ on CamVid, which takes a quarter of an hour, and its score",
    "serving": "Ticks and states on time, with no client and with fifty",
    "start": "Start to first state",
    "studies": "`evaluate` and `report` of SIM1, against the first release",
    "style": "A style model, at start and for each event",
    "tables": "Reading an hour's table, against pandas",
    "training": "Training as a whole process, against decoding alone",
    "trees": "Growing boosted trees, and walking them for one input, against scikit-learn",
}
ROW = "  {:34}{:>10}  {:32}{:>10}{:>8}  {:10}{}"


def main(names):
    if unknown := [name for name in names if name not in BENCHMARKS]:
        return f"no benchmark '{unknown[0]}'; choose from {', '.join(BENCHMARKS)}"
    for folder in "edge", "native", "tools":  # as pip has done for the peers, even where Python may not
        compile_dir(Path(__file__).parents[2] / folder, quiet=1)
    missed = 0
    print(ROW.format("", "ours", "peer", "theirs", "ratio", "target", "").rstrip())
    for name in names or BENCHMARKS:
        print(f"{name}: {BENCHMARKS[name]}", flush=True)
        for figure in import_module(name).figures():
            print(ROW.format(*figure.cells()).rstrip(), flush=True)
            missed += figure.missed
    return f"targets missed: {missed}" if missed else 0


sys.exit(main(sys.argv[1:]))
