"""The page of a profile: its answer, and then its runs as an appendix."""

from pathlib import Path

from imread_benchmark.evidence.diagnostics import disturbed_steps
from imread_benchmark.evidence.reader import Evidence
from imread_benchmark.profile import fix_report, wait_report
from imread_benchmark.profile.note import ProfileFinding
from imread_benchmark.report.page.render import render_page, templates


def render_profile(evidence: Evidence, finding: ProfileFinding) -> bytes:
    template = templates().from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    profile = finding.note.profile
    answer = template.render(
        finding=finding,
        profile=profile,
        wait=wait_report.wait_verdict(profile),
        disturbances=disturbed_steps(profile.disturbance),
        timelines=wait_report.timelines(profile, finding.fix),
        sample_text=wait_report.sample_text(profile),
        stages=wait_report.shown_stages(profile),
        lines=wait_report.costly_lines(profile),
        fix=fix_report.fix_verdict(finding),
        advice=fix_report.advice_steps(finding),
        what_is_left=fix_report.what_is_left(finding),
    )
    return render_page(evidence, lead=answer)
