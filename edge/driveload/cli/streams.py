"""Lists the Lab Streaming Layer streams that `run` would see, each as a table to paste into the configuration."""

import json
import logging
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from typing import Any

from driveload.cli.engine_options import add_config_option, config_of
from driveload.core.channels import Channels
from driveload.sources.sensors.lsl.feeds import unit_factor
from driveload.sources.sensors.lsl.library import SEARCH_S, TIMEOUT_S, Column, columns_of, load_pylsl

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_config_option(parser)


def run(args: Namespace) -> int:
    config = config_of(args)
    lsl = load_pylsl(config.sensors.tables["lsl_discovery"] if config.sensors else None)
    streams = sorted(lsl.resolve_streams(2 * SEARCH_S), key=lambda info: (info.name(), info.source_id()))
    for found in streams:
        try:
            info = lsl.StreamInlet(found, recover=False).info(TIMEOUT_S)
        except (lsl.util.LostError, lsl.util.TimeoutError):
            log.warning("%s is seen, but does not answer; check the firewall", _quoted(found.name()))
        else:
            print(*_table(info, info.channel_format() == lsl.cf_string, Channels(config.channels)), "", sep="\n")
    if not streams:
        log.warning("no stream is seen. To look beyond this machine, give 'hosts' or 'scope' in [lsl_discovery]")
    return int(not streams)


def _table(info: Any, is_text: bool, channels: Channels) -> Iterator[str]:
    rate = f"{info.nominal_srate():g} Hz" if info.nominal_srate() else "irregular"
    yield f"# Type {_quoted(info.type())} on {_quoted(info.hostname())}: {rate}{', text' * is_text}"
    yield f"[[lsl]]\nname = {_quoted(info.name())}"
    if info.source_id():
        yield f"source_id = {_quoted(info.source_id())}"
    if is_text or info.type().casefold() == "markers":
        yield "markers = true"
    yield "[lsl.channels]"
    columns, taken = columns_of(info), set()
    labels = [column.label.casefold() for column in columns]
    for position, column in enumerate(columns):
        source = _quoted(column.label) if column.label and labels.count(labels[position]) == 1 else position
        ours = _ours(column, info.type() if len(columns) == 1 else "", channels)
        head = ours if ours and ours not in taken else "# CHANNEL"
        taken.add(ours)
        yield f"{head} = {source}  # {position}" + (f", in {_quoted(column.unit)}" if column.unit else "")


def _ours(column: Column, kind: str, channels: Channels) -> str | None:
    """Only where the name is ours and the unit fits: a wrong guess would go unnoticed."""
    for text in (column.label, kind):
        name = re.sub(r"\W+", "_", text.casefold())
        if name in channels and unit_factor(column.unit, channels[name]):
            return name
    return None


def _quoted(text: str) -> str:
    """As TOML, with nothing in it that a terminal would obey."""
    quoted = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in quoted)
