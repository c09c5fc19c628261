"""Build a relocatable virtual environment from a lock with uv, and tie it to an interpreter."""

import json
import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from imread_benchmark.core.child import run_program
from imread_benchmark.core.errors import BenchmarkError, InputError
from imread_benchmark.environments.interpreter import Interpreter
from imread_benchmark.environments.project import Project

PYTHON = "bin/python"

# Wheels are chosen by the ABI and the C library too, not by the version and architecture alone.
_DESCRIBE = """
import json, os, platform, sys, sysconfig
print(json.dumps([os.path.realpath(sys._base_executable), [
    platform.python_implementation(), platform.python_version(), sysconfig.get_platform(),
    sysconfig.get_config_var("SOABI"), *platform.libc_ver()]]))
"""
# These would make uv build something other than what the cache key says.
_OVERRIDES = re.compile(
    r"VIRTUAL_ENV|PYTHON(PATH|HOME)|UV_(PYTHON|LOCKED|FROZEN|DEV|PROJECT\w*|WORKING_DIR\w*|VENV_\w+"
    r"|NO_(EDITABLE|SYNC|DEV|GROUP|INSTALL\w*|BINARY\w*|DEFAULT_GROUPS|SOURCES\w*)|ONLY_INSTALL\w*"
    r"|(NO_)?MANAGED_PYTHON|SYSTEM_PYTHON|COMPILE_BYTECODE)"
)
_SHOWN_LINES = 12


@dataclass(frozen=True)
class BasePython:
    path: Path
    """Outside any virtual environment, so that what is built outlives the one that built it."""
    identity: list[str]

    @classmethod
    def find(cls, python: Path | None) -> Self:
        program = Interpreter.find(python, "--python").python
        try:
            path, identity = json.loads(run_program([str(program), "-I", "-c", _DESCRIBE]).stdout)
        except (ValueError, TypeError, OSError) as error:
            message = f"{program}: not a working Python"
            raise InputError(message, "give --python an interpreter") from error
        return cls(Path(path), identity)


def build_venv(project: Project, base: BasePython, directory: Path) -> None:
    variables = {key: value for key, value in os.environ.items() if not _OVERRIDES.fullmatch(key)}
    variables["UV_PROJECT_ENVIRONMENT"] = str(directory.absolute())
    # Set, so that no uv.toml can: symbolic links would leave the files in uv's cache.
    if variables.get("UV_LINK_MODE", "symlink") == "symlink":
        variables["UV_LINK_MODE"] = "hardlink"
    common = ["--project", str(project.root), "--python", str(base.path), "--no-python-downloads"]
    sync = ["sync", "--frozen", "--no-editable", "--no-default-groups", "--compile-bytecode"]
    # uv would reuse its wheel of the project until pyproject.toml changes, whatever the source did.
    sync += [f"--reinstall-package={name}" for name in project.local_packages]
    sync += [f"--extra={group}" for group in project.groups]
    for arguments in (["venv", "--relocatable", "--allow-existing", str(directory)], sync):
        done = run_program([_uv(), *arguments, *common, "--quiet", "--color=never"], variables)
        if done.returncode:
            said = "\n  ".join(done.stderr.strip().splitlines()[-_SHOWN_LINES:])
            message = f"{project.root / 'uv.lock'}: uv could not build the environment:\n  {said}"
            raise BenchmarkError(message, "fix that and run the command again; nothing was kept")
    # `python -m` looks in the working directory first, where a checkout would pass for this copy.
    for site in site_packages(directory):
        if (site / "imread_benchmark").is_dir():
            (site / "imread_benchmark_frozen.pth").write_text("import imread_benchmark\n")


def site_packages(directory: Path) -> list[Path]:
    return sorted(directory.glob("lib/*/site-packages"))


def attach_interpreter(directory: Path, base: BasePython) -> None:
    """The link to the interpreter and `home` are the only absolute paths that matter."""
    settings = directory / "pyvenv.cfg"
    kept = [line for line in settings.read_bytes().splitlines() if not re.match(rb"home\s*=", line)]
    settings.write_bytes(b"\n".join([b"home = " + bytes(base.path.parent), *kept, b""]))
    (directory / PYTHON).unlink(missing_ok=True)
    (directory / PYTHON).symlink_to(base.path)


def _uv() -> str:
    beside = shutil.which("uv", path=os.path.dirname(sys.executable))
    if found := shutil.which(os.environ.get("UV") or "uv") or beside:
        return found
    raise InputError("building an environment needs uv, which is not on PATH", "pip install uv")
