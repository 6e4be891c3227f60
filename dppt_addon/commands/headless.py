"""The commands that need no Blender."""

from argparse import Namespace

from ..jobs.console import follow
from ..jobs.folder import job_folder
from ..jobs.run import Order, Run, prepare_output
from ..model.errors import InputError


def solve(arguments: Namespace) -> None:
    out, overrides = arguments.out, tuple(arguments.settings.items())
    if out.is_dir():
        prepare_output(out)
    follow(Run(Order("solve", str(out), str(job_folder(out)), arguments.began, overrides)))
    print(f"Report: {out / 'report.html'}")


def doctor(_: Namespace) -> None:
    problems = follow(Run(Order("doctor")))["devices"]
    usable = [device for device, problem in problems.items() if not problem]
    for device, problem in problems.items():
        print(f"{device}: {problem or ('will be used' if device == usable[0] else 'usable')}")
    if not usable:
        raise InputError("There is no device to trace on. Any one of the fixes above will do.")
