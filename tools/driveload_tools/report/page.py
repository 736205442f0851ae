"""The report as one page: a summary, and then the sections in order."""

from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from driveload_tools.report.blocks import WIDTH, Block, Facts, Section, Text, duration, house_style, percent, some
from driveload_tools.report.data import ReportData
from driveload_tools.report.sections import causes, drivers, maps, quality, questionnaires, separation, timeline
from driveload_tools.roles.table import all_roles


def summary(data: ReportData) -> Section:
    drives = data.drives
    seconds = sum(len(drive.seconds) for drive in drives)
    prompts = [prompt for drive in drives for prompt in drive.prompts]
    labels = [prompt.high for prompt in prompts if prompt.high is not None]
    labelled = sum(int((drive.high >= 0).sum()) for drive in drives)

    facts = {"driver": drives[0].driver}
    if len(drives) > 1:
        facts = {"drivers": f"{len(data.by_driver):,}", "trips": f"{len(drives):,}"}
    facts["recorded"] = duration(seconds)
    if prompts:
        facts |= {"prompts": f"{len(prompts):,}", "void or excluded": f"{len(prompts) - len(labels):,}"}
    if labels:
        facts["missed (high workload)"] = percent(sum(labels) / len(labels))
    elif labelled:
        facts["labelled"] = duration(labelled)
        facts["of that, high"] = percent(sum(int((drive.high == 1).sum()) for drive in drives) / labelled)
    if seconds:
        facts["of the time, the gate held"] = percent(sum(int(drive.estimate.hold.sum()) for drive in drives) / seconds)

    blocks: list[Block] = [Text(warning, "warning") for warning in _warnings(data)]
    return Section("Summary", [*blocks, Facts(facts), Text(" ".join(_remarks(data)))])


def _warnings(data: ReportData) -> list[str]:
    warnings = []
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
    sources = {label.source for drive in data.drives for label in drive.labels}
    if "task" in sources:
        remarks.append("Labels mark imposed tasks, which is not the same as workload that a driver reports.")
    if "demand" in sources:
        remarks.append("Labels mark what the road demands, which is not the same as workload that a driver reports.")
    if "rating" in sources:
        remarks.append("A rating counts as high from the middle of its scale.")
    if conditions := some(drive.header.condition for drive in data.drives if drive.header.condition):
        remarks.append(f"Conditions: {conditions}.")
    if data.shared:
        remarks.append("This report is for sharing: it has no names, positions, or text that anyone typed.")
    if data.study.settings and not data.shared:
        remarks.append(f"Setting: {some(data.study.settings)}.")
    if data.study.credits and not data.shared:
        remarks.append(f"Data: {some(data.study.credits)}.")
    return [
        *remarks,
        "\N{LEFT DOUBLE QUOTATION MARK}The paper\N{RIGHT DOUBLE QUOTATION MARK} is Driver Profiling and Bayesian "
        "Workload Estimation Using Naturalistic Peripheral Detection Study Data.",
    ]


SECTIONS: tuple[Callable[[ReportData], Section], ...] = (
    summary,
    quality.section,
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
        sections = [section(data) for section in SECTIONS]
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"base64": lambda raw: b64encode(raw).decode(), "kind": lambda block: type(block).__name__}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    # Each caption says so, since a figure gets copied without the page around it.
    simulated = {"all": "Simulated data.", "some": "Partly simulated data.", "none": ""}[data.simulated]
    title = "Workload report for sharing" if data.shared else f"Workload report: {data.name}"
    page = template.render(title=title, sections=sections, simulated=simulated, width=WIDTH)
    return page.encode(errors="replace")
