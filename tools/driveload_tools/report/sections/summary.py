"""What the report is about, in a few figures."""

from driveload_tools.report.blocks import Block, Facts, Section, Text, duration, percent, some
from driveload_tools.report.material import ReportData


def section(material: ReportData) -> Section:
    drives = material.drives
    seconds = sum(len(drive.seconds) for drive in drives)
    prompts = [prompt for drive in drives for prompt in drive.prompts]
    labels = [prompt.high for prompt in prompts if prompt.high is not None]
    labelled = sum(int((drive.high >= 0).sum()) for drive in drives)

    facts = {"driver": drives[0].driver}
    if len(drives) > 1:
        facts = {"drivers": f"{len(material.by_driver):,}", "trips": f"{len(drives):,}"}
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

    blocks: list[Block] = [Text(warning, "warning") for warning in _warnings(material)]
    return Section("Summary", [*blocks, Facts(facts), Text(" ".join(_remarks(material)))])


def _warnings(material: ReportData) -> list[str]:
    warnings = []
    if material.simulated == "all":
        warnings.append("These data are simulated. They show that the tools work, and say nothing about real drivers.")
    elif material.simulated == "some":
        names = some(drive.name for drive in material.drives if drive.header.origin == "simulated")
        which = "" if material.shared else f" ({names})"
        warnings.append(f"Some trips are simulated{which}, and are pooled with the real ones in every figure.")
    if any(drive.estimate.source.simulated for drive in material.drives):
        warnings.append("The model was trained only on simulated drivers. Its estimates are not validated on people.")
    return warnings


def _remarks(material: ReportData) -> list[str]:
    remarks = [material.sources]
    sources = {label.source for drive in material.drives for label in drive.labels}
    if "task" in sources:
        remarks.append("Labels mark imposed tasks, which is not the same as workload that a driver reports.")
    if "demand" in sources:
        remarks.append("Labels mark what the road demands, which is not the same as workload that a driver reports.")
    if "rating" in sources:
        remarks.append("A rating counts as high from the middle of its scale.")
    if conditions := some(drive.header.condition for drive in material.drives if drive.header.condition):
        remarks.append(f"Conditions: {conditions}.")
    if material.shared:
        remarks.append("This report is for sharing: it has no names, positions, or text that anyone typed.")
    if material.study.settings and not material.shared:
        remarks.append(f"Setting: {some(material.study.settings)}.")
    if material.study.credits and not material.shared:
        remarks.append(f"Data: {some(material.study.credits)}.")
    return [
        *remarks,
        "\N{LEFT DOUBLE QUOTATION MARK}The paper\N{RIGHT DOUBLE QUOTATION MARK} is Driver Profiling and Bayesian "
        "Workload Estimation Using Naturalistic Peripheral Detection Study Data.",
    ]
