"""Fits models to a study's labels, and writes a training run."""

import argparse
import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from driveload.bundle.model import Model
from driveload.core.channels import Channel, Channels
from driveload.core.errors import UserError, suggest
from driveload_tools.bundling import rests_on_workload
from driveload_tools.cli.options import add_study_options, seed, study_from
from driveload_tools.roles.table import ROLES
from driveload_tools.roles.workload import training as workload
from driveload_tools.roles.workload.features import with_derived
from driveload_tools.study.study import Study, UnfitError
from driveload_tools.training_run import MANIFEST, check_destination, dropped_from, load_run, save_run

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("study", type=Path, metavar="STUDY", help="a folder of trips")
    add("--out", type=Path, required=True, metavar="RUN", help="a new folder, or a run to train again")
    add("--seed", type=seed, default=0, metavar="N", help="default: 0")
    add(
        "--group",
        type=group,
        action="append",
        default=[],
        metavar="NAME=CHANNEL,...",
        help="more channels, with what is derived from them, as evidence for the default filter; repeat for each group",
    )
    add(
        "--only",
        type=str.lower,
        action="append",
        metavar="ROLE",
        help=f"train this role ({', '.join(ROLES)}) or group, and keep the rest of RUN as it is",
    )
    add(
        "--drop",
        type=str.lower,
        action="append",
        default=[],
        metavar="ROLE",
        help="take this role or group out of RUN and its bundle; otherwise one that STUDY cannot teach is kept",
    )
    add_study_options(parser)
    for name, role in ROLES.items():
        role.add_train_arguments(parser.add_argument_group(name))


def group(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition("=")
    name, channels = name.strip().lower(), list(dict.fromkeys(listed.replace(",", " ").split()))
    if not (re.fullmatch(r"[a-z][a-z0-9_]{0,19}", name) and channels):
        raise argparse.ArgumentTypeError("give a short name and its channels, as in eyes=gaze_x,gaze_y")
    if name in (*ROLES, "pairs"):
        raise argparse.ArgumentTypeError(f"'{name}' is taken; give the group another name")
    return name, channels


def run(args: argparse.Namespace) -> None:
    check_destination(args.out)
    earlier = _earlier(args)
    named = _groups_in(earlier) | dict(args.group)
    wanted = _wanted(args, named)
    study = study_from(args)
    asked = {*(args.only or ()), *dict(args.group)}
    groups = {name: _channels(study, named[name]) for name in named if name in asked}
    models = [model for model in earlier if {model.role, _part_of(model)}.isdisjoint(args.drop)]
    # A whole training makes the groups last, from the new filter, so that it gives what it would in a new folder.
    old_groups = [] if args.only else [model for model in models if "group" in model.settings]
    models = [model for model in models if args.only or "group" not in model.settings]

    models, untaught = _train_roles(study, models, wanted, args)
    for name in filter(wanted.__contains__, named):
        try:
            channels = groups.get(name) or _channels(study, named[name])
            models = _replaced(models, name, _train_group(study, models, name, channels, args))
        except UserError as error:
            if name in asked:
                raise
            untaught[name] = error
            models += [model for model in old_groups if _part_of(model) == name]
    trained = [part for part in wanted if part not in untaught]
    if not trained:
        raise next(iter(untaught.values()))
    save_run(args.out, models, {*dropped_from(args.out), *args.drop}.intersection(ROLES).difference(trained))
    _account(models, trained, untaught, args.drop)


def _train_roles(
    study: Study, models: list[Model], wanted: Sequence[str], args: argparse.Namespace
) -> tuple[list[Model], dict[str, UserError]]:
    """The models with the new ones in place, and why the study cannot teach the other roles."""
    untaught: dict[str, UserError] = {}
    for role in filter(wanted.__contains__, ROLES):
        try:
            models = _replaced(models, role, ROLES[role].train(study, args, models))
        except UnfitError as error:
            if args.only:
                raise
            untaught[role] = error
    return models, untaught


def _earlier(args: argparse.Namespace) -> list[Model]:
    """The run's models. A group that is trained alone needs some to join."""
    if not (args.out / MANIFEST).exists() and not (args.only and ROLES.keys().isdisjoint(args.only)):
        return []
    try:
        return list(load_run(args.out))
    except (UserError, FileNotFoundError) as error:
        if args.only:
            raise
        log.warning("%s; none of its models can be kept", error)
        return []


def _wanted(args: argparse.Namespace, groups: Mapping[str, list[str]]) -> list[str]:
    given, known = [name for name, _ in args.group], [*ROLES, *groups]
    for name in args.drop:
        if name not in known:
            raise UserError(f"--drop {name}: no such role or group; {suggest(name, known)}")
        if name in (*given, *(args.only or ())):
            raise UserError(f"--drop {name}: it is also to be trained; ask for one or the other")
    dropped = {*args.drop, *(groups.keys() - given if "workload" in args.drop else ())}
    wanted: list[str] = args.only or [name for name in known if name not in dropped]
    for name in wanted:
        if name not in known:
            mend = suggest(name, known).rstrip("?")
            raise UserError(f"--only {name}: no such role or group; {mend}, or add --group {name}=CHANNEL,...")
    for name in given:
        if given.count(name) > 1:
            raise UserError(f"--group {name} is given twice; list all of its channels at once")
        if name not in wanted:
            raise UserError(f"--group {name} would not be trained; add --only {name}")
    if not wanted:
        raise UserError("--drop leaves nothing to train")
    return wanted


def _account(
    models: Sequence[Model], trained: Sequence[str], untaught: Mapping[str, UserError], dropped: Sequence[str]
) -> None:
    parts = dict.fromkeys(map(_part_of, models))
    for part in parts:
        own = [model for model in models if _part_of(model) == part]
        kept = f"kept ({untaught[part]})" if part in untaught else "kept"
        print(f"{part}: {ROLES[own[0].role].account(own) if part in trained else kept}")
    for role in (role for role in untaught if role not in parts):
        print(f"{role}: left out ({untaught[role]})")
    for part in dict.fromkeys(dropped):
        print(f"{part}: dropped")
    if "workload" in (*trained, *dropped):
        for part in dict.fromkeys(_part_of(model) for model in models if rests_on_workload(model)):
            if part not in trained:
                log.warning("'%s' was fitted to the workload model that has gone; train it again with --only", part)


def _part_of(model: Model) -> str:
    """What --only calls it: its group, or else its role."""
    return model.name.partition("+")[2] if "group" in model.settings else model.role


def _groups_in(models: Sequence[Model]) -> dict[str, list[str]]:
    return {_part_of(model): model.settings["group"] for model in models if "group" in model.settings}


def _replaced(models: Sequence[Model], part: str, new: Sequence[Model]) -> list[Model]:
    """The new models take the place of the old, or else go last."""
    place = next((place for place, model in enumerate(models) if _part_of(model) == part), len(models))
    return [*models[:place], *new, *(model for model in models[place:] if _part_of(model) != part)]


def _channels(study: Study, names: Sequence[str]) -> list[Channel]:
    known = {channel.name.lower(): channel for channel in study.channels()}
    for name in names:
        if name.lower() not in known:
            raise UserError(f"{study.folder}: no trip has a channel '{name}'; {suggest(name, known)}")
    return [known[name.lower()] for name in names]


def _train_group(
    study: Study, models: Sequence[Model], name: str, channels: Sequence[Channel], args: argparse.Namespace
) -> list[Model]:
    others = [model for model in workload.default_filter(models) if _part_of(model) != name]
    if not others:
        raise UserError(f"{args.out}: has no workload model for '{name}' to join; add --only workload")
    parts = workload.train_group(study, others, name, with_derived(channels), args.seed, args.evidence or "auto")
    settings = {"group": [channel.name for channel in channels]}
    own = Channels(channels).own
    return [replace(part, settings={**part.settings, **settings}, channels=own) for part in parts]
