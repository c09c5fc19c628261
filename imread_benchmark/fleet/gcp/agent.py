"""On the VM: provide the frozen environment, then become its Python and run the campaign.

The first step runs in the small group `vm` of the lock, so it imports nothing that measures.
"""

import math
import os
from pathlib import Path
from typing import NoReturn

from imread_benchmark.decoders.libturbojpeg import VARIABLE
from imread_benchmark.environments.platform import capture_platform
from imread_benchmark.environments.project import Project
from imread_benchmark.environments.provision import Provisioner
from imread_benchmark.environments.venv import BasePython
from imread_benchmark.fleet.assignment import Result
from imread_benchmark.fleet.gcp.libturbojpeg import fetch_libturbojpeg
from imread_benchmark.fleet.gcp.progress import UploadedProgress
from imread_benchmark.fleet.gcp.records import LOG, LaunchFolder
from imread_benchmark.stores.uri import open_store

_ORIGINS = {"cache": "here already", "store": "restored from the store", "built": "newly built"}


def prepare_vm(results_store: str, name: str, zone: str, home: Path) -> NoReturn:
    folder = LaunchFolder(open_store(results_store), name)
    launch, progress = folder.launch(), UploadedProgress(folder, home / LOG)
    progress.stage(f"preparing {name} in {zone}")
    if launch.needs_libturbojpeg:
        os.environ[VARIABLE] = str(fetch_libturbojpeg(home))
    project = Project.read(home / "source", launch.groups)
    revision, base = launch.assignment.runner_revision or "unknown", BasePython.find(None)
    provisioner = Provisioner(project, base, revision, home / "environments", progress)
    found = provisioner.provide(open_store(launch.environment_store))
    progress.note(f"the environment is {_ORIGINS[found.origin]}")
    if found.unsaved:
        progress.note(f"warning: the environment was not saved: {found.unsaved.message}")
    os.chdir(home)
    words = ["-m", "imread_benchmark.cli", "internal", "work-on-vm", results_store, name, zone]
    os.execv(found.python, [str(found.python), *words, str(home)])


def work_on_vm(results_store: str, name: str, zone: str, home: Path) -> Result:
    from imread_benchmark.fleet.work import carry_out

    folder = LaunchFolder(open_store(results_store), name)
    launch, progress = folder.launch(), UploadedProgress(folder, home / LOG)
    platform = capture_platform(launch.machine_type, zone, "gcp")
    # Its bundles would go with it, so it waits for the store until its maximum run duration.
    result = carry_out(launch.assignment, home, platform, progress, math.inf)
    result.write(home / "result.json")
    return result
