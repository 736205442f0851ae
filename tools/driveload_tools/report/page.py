"""The report as one page: a summary, and then the sections in order."""

from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from driveload.core.records import SECOND, TICK
from driveload_tools.measuring.table import spellings_of
from driveload_tools.report.blocks import (
    WIDTH,
    Block,
    Chart,
    Facts,
    Section,
    Table,
    Text,
    duration,
    house_style,
    percent,
    some,
)
from driveload_tools.report.data import ReportData
from driveload_tools.report.sections import (
    causes,
    conditions,
    drivers,
    holds,
    maps,
    quality,
    questionnaires,
    separation,
    timeline,
)
from driveload_tools.roles.table import all_roles


def summary(data: ReportData) -> Section:
    drives = data.drives
    seconds = sum(len(drive.seconds) for drive in drives)
    prompts = [prompt for drive in drives for prompt in drive.prompts]
    labels = [prompt.high for prompt in prompts if prompt.high is not None]
    labelled = sum(int((drive.high >= 0).sum()) for drive in drives)

    facts = {"driver": drives[0].driver} if data.study.entries[0][0].driver else {}
    if len(drives) > 1:
        facts = {"drivers": f"{len(data.by_driver):,}", "trips": f"{len(drives):,}"}
    if left_out := len(data.study.left_out) + len({each.trip for each in data.study.exclusions if each.whole}):
        facts |= {} if data.course else {"trips left out" if left_out > 1 else "trip left out": f"{left_out:,}"}
    facts["recorded"] = duration(len(data.course.ticks) * TICK / SECOND if data.course else seconds)
    if prompts:
        facts["prompts" if len(prompts) > 1 else "prompt"] = f"{len(prompts):,}"
        facts["void or excluded"] = f"{len(prompts) - len(labels):,}"
    if labels:
        facts["missed (high workload)"] = percent(sum(labels) / len(labels))
    elif labelled:
        facts["labelled"] = duration(labelled)
        facts["of that, high"] = percent(sum(int((drive.high == 1).sum()) for drive in drives) / labelled)
    if (held := holds.share_held(data)) is not None:
        facts["of the driving time, the gate held"] = percent(held)

    blocks: list[Block] = [Text(warning, "warning") for warning in _warnings(data)]
    return Section("Summary", [*blocks, Facts(facts), Text(" ".join(_remarks(data)))])


def _warnings(data: ReportData) -> list[str]:
    warnings = [*data.course.problems] if data.course else []
    if data.simulated == "all":
        warnings.append("These data are simulated. They show that the tools work, and say nothing about real drivers.")
    elif data.simulated == "some":
        names = some(drive.name for drive in data.drives if drive.header.origin == "simulated")
        which = "" if data.shared else f" ({names})"
        warnings.append(f"Some trips are simulated{which}, and are pooled with the real ones in every figure.")
    if any(drive.estimate.source.simulated for drive in data.drives):
        warnings.append("The model was trained only on simulated drivers. Its estimates are not validated on people.")
    return warnings


def _remarks(data: ReportData) -> list[str]:
    remarks = [data.sources]
    if data.course and not data.course.published:
        remarks.append("The recording was played as by 'driveload replay', so this is what would have happened.")
    sources = {label.source for drive in data.drives for label in drive.labels}
    if "task" in sources:
        remarks.append("Labels mark imposed tasks, which is not the same as workload that a driver reports.")
    if "demand" in sources:
        remarks.append("Labels mark what the road demands, which is not the same as workload that a driver reports.")
    if "rating" in sources:
        remarks.append("A rating counts as high from the middle of its scale.")
    if conditions := some(spellings_of([drive.header.condition for drive in data.drives]).values()):
        remarks.append(f"Conditions: {conditions}.")
    if data.shared:
        remarks.append("This report is for sharing: it has no names, positions, or text that anyone typed.")
    if data.study.settings and not data.shared:
        remarks.append(f"Setting: {some(data.study.settings)}.")
    if data.study.credits and not data.shared:
        remarks.append(f"Data: {some(data.study.credits)}.")
    if data.moments or not data.course or data.drives[0].labels:
        remarks.append(
            "\N{LEFT DOUBLE QUOTATION MARK}The paper\N{RIGHT DOUBLE QUOTATION MARK} is Driver Profiling and Bayesian "
            "Workload Estimation Using Naturalistic Peripheral Detection Study Data."
        )
    return remarks


SECTIONS: tuple[Callable[[ReportData], Section], ...] = (
    summary,
    holds.section,
    quality.section,
    conditions.section,
    timeline.section,
    separation.likelihoods_section,
    separation.roc_section,
    maps.section,
    drivers.section,
    *(role.section for role in all_roles().values() if role.section),
    questionnaires.section,
    causes.section,
)


def render(data: ReportData) -> bytes:
    with house_style():
        every = [section(data) for section in SECTIONS]
    sections = [section for section in every if not section.is_empty]
    # A trip alone lacks most sections as a matter of course, but a researcher may miss one of a study's.
    if not data.course and (empty := [section for section in every if section.is_empty]):
        rows = [(title, " ".join(why.text for why in whys if isinstance(why, Text))) for title, whys in empty]
        sections.append(Section("What this study cannot show", [Table(("Section", "Why"), rows)]))
    has_chart = any(isinstance(block, Chart) for section in sections for block in section.blocks)
    script = "\n".join(map(_resource, ["printing.js", *["timeline.js"] * has_chart]))
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"base64": lambda raw: b64encode(raw).decode(), "kind": lambda block: type(block).__name__}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    template = environment.from_string(_resource("page.html"))
    # Each caption says so, since a figure gets copied without the page around it.
    simulated = {"all": "Simulated data.", "some": "Partly simulated data.", "none": ""}[data.simulated]
    title = "Workload report for sharing" if data.shared else f"Workload report: {data.name}"
    digest = sha256(script.encode()).digest()  # by which the browser runs this script and no other
    page = template.render(
        title=title, sections=sections, simulated=simulated, width=WIDTH, script=script, digest=digest
    )
    return page.encode(errors="replace")


def _resource(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")
