"""The sections, in order, as one page."""

from base64 import b64encode
from collections.abc import Callable
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from driveload_tools.report.blocks import Section
from driveload_tools.report.drawing import WIDTH, house_style
from driveload_tools.report.material import ReportData
from driveload_tools.report.sections import (
    causes,
    drivers,
    likelihoods,
    maps,
    quality,
    questionnaires,
    roc,
    summary,
    timeline,
)
from driveload_tools.roles.distraction import report as distraction
from driveload_tools.roles.forecast import report as forecast
from driveload_tools.roles.profile import report as profile
from driveload_tools.roles.style import report as style
from driveload_tools.roles.trust import report as trust

SECTIONS: tuple[Callable[[ReportData], Section], ...] = (
    summary.section,
    quality.section,
    timeline.section,
    likelihoods.section,
    roc.section,
    maps.section,
    drivers.section,
    profile.section,
    distraction.section,
    forecast.section,
    questionnaires.section,
    trust.section,
    style.section,
    causes.section,
)


def render(material: ReportData) -> bytes:
    with house_style():
        sections = [section(material) for section in SECTIONS]
    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters |= {"base64": lambda data: b64encode(data).decode(), "kind": lambda block: type(block).__name__}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    # Each caption says so, since a figure gets copied without the page around it.
    simulated = {"all": "Simulated data.", "some": "Partly simulated data.", "none": ""}[material.simulated]
    title = "Workload report for sharing" if material.shared else f"Workload report: {material.name}"
    page = template.render(title=title, sections=sections, simulated=simulated, width=WIDTH)
    return page.encode(errors="replace")
