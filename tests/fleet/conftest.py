import os
import subprocess
import sysconfig

import pytest

from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.transfer import publish
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.stores.uri import open_store
from tests import forked
from tests.cloud.project import write_clone
from tests.lab import Output

RESULTS = "results of 'a' $(touch touched)"


class Launcher:
    """A clone, a published package and a plan of two decoders and two blocks."""

    def __init__(self, lab, cloud, source="imread_benchmark"):
        self.lab, self.cloud, self.clone = lab, cloud, write_clone(lab, cloud, source)
        self.plan()

    def plan(self, decoders=("pillow", "simplejpeg"), **more):
        self.lab.plan(decoders, **{"repetitions": 2} | more)
        package = read_plan(self.lab.path / "plan.yaml").package
        self.key = publish(package, open_store("gs://bucket/data"), "datasets", Progress())

    def flags(self, *more, machine="c4-standard-16"):
        given = {
            "plan": self.lab.path / "plan.yaml",
            "dataset-store": "gs://bucket/data",
            "dataset-descriptor": self.key,
            "results-store": f"gs://bucket/{RESULTS}",
            "environment-store": "gs://bucket/environments",
            "machine-types" if "," in machine else "machine-type": machine,
            "groups": "mainstream",
            "download-dir": self.lab.root,
        }
        return [*(f"--{name}={value}" for name, value in given.items()), *more]

    def start(self, *more, script=None, **keys):
        """`gcp launch`, or a script of `gcp/`, which takes seconds to import Google's client."""
        command = [*forked.PROGRAM, "gcp", "launch", "--project-root", self.clone]
        command = [self.clone / "gcp" / script] if script else command
        variables = os.environ if script else forked.on("gcp")
        path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
        return subprocess.Popen(
            [*command, *self.flags(*more, **keys)],
            cwd=self.lab.path,
            env=variables | self.lab.variables | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *more, status=0, **keys):
        with self.start(*more, **keys) as process:
            try:
                output = Output(*process.communicate(timeout=300))
            finally:
                process.kill()
        assert "Traceback" not in output.stderr, output.stderr
        assert process.returncode == status, output.stderr
        return output

    def stored(self, folder):
        """In the order in which they were made."""
        prefix, objects = f"{RESULTS}/{folder}/", dict(self.cloud.storage.objects)
        return {k.removeprefix(prefix): v for k, v in objects.items() if k.startswith(prefix)}


@pytest.fixture
def launcher(lab, cloud):
    return Launcher(lab, cloud)
