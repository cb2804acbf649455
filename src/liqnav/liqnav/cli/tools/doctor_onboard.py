"""liqnav doctor --onboard. It needs only what `make onboard` installs."""

import logging
from argparse import Namespace

from liqnav.cli.result import Result
from liqnav.ros.restart import restart_in_workspace
from liqnav_core.errors import InputError

logger = logging.getLogger(__name__)


def run(arguments: Namespace) -> Result:
    if wrong := [word for word in arguments.launch_arguments if ":=" not in word]:
        raise InputError(f"{wrong[0]}: expected NAME:=VALUE, as the onboard launch takes")
    restart_in_workspace(arguments.command_line)
    from liqnav_policy.ros.preflight import Onboard, preflight

    onboard = Onboard.of(
        {name: value for name, value in (word.split(":=", 1) for word in arguments.launch_arguments) if value}
    )
    logger.info("listening for about 10 s; nothing is armed or commanded")
    findings, lines = preflight(onboard), []
    width = max(len(finding.name) for finding in findings)
    for name, detail, remedy, checked in findings:
        lines.append(f"{name:{width}}  {'CHANGE' if remedy else 'ok' if checked else 'unknown':7}  {detail}")
        lines += [f"{'':{width + 11}}to do: {remedy}"] * bool(remedy)
    ready = not any(finding.remedy for finding in findings)
    checks = {
        name: {"ok": not remedy if checked else None, "detail": detail, "remedy": remedy}
        for name, detail, remedy, checked in findings
    }
    return Result({"ok": ready, "checks": checks}, "\n".join(lines), status=0 if ready else 1)
