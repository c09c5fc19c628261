import inspect
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from imread_benchmark.decode.cli import run
from imread_benchmark.plans import schema
from imread_benchmark.plans.protocols import profiles


def test_the_script_and_the_module_are_the_same_program(lab):
    script = Path(sys.executable).with_name("imread-benchmark")
    printed = subprocess.check_output([script, "--version"], text=True)
    assert (
        printed
        == lab.cli("--version").stdout
        == f"imread-benchmark {version('imread-benchmark')}\n"
    )


def test_help_imports_nothing_heavy():
    code = "import sys, imread_benchmark.cli; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"pydantic", "numpy", "scipy", "torch", "yaml"} & set(modules)


def test_the_shell_can_complete_commands(lab):
    lab.variables |= {
        "_IMREAD_BENCHMARK_COMPLETE": "complete_bash",
        "COMP_WORDS": "imread-benchmark pla",
        "COMP_CWORD": "1",
    }
    assert lab.cli().stdout.split() == ["plan", "platform"]


def test_list_decoders_tries_each_and_says_how_to_get_a_missing_one(lab):
    lab.install("absent", "bgr", "undefined", "twin")
    lab.variables["IMREAD_BENCHMARK_LIBTURBOJPEG"] = "no-such-library.so"
    listed = {each["name"]: each for each in lab.cli("list-decoders", "--json").json["decoders"]}
    unavailable = {name for name, each in listed.items() if not each["available"]}
    assert unavailable - {"tensorflow"} == {"absent", "bgr", "undefined", "jpeg4py", "turbojpeg"}
    assert listed["turbojpeg"]["system_library"] == "libturbojpeg 3"
    assert "conda-forge libjpeg-turbo" in listed["turbojpeg"]["fix"]
    assert listed["tensorflow"]["protocols"] == ["decode-memory"]
    assert listed["twin"]["available"]
    assert listed["absent"]["fix"].endswith("-m pip install absent-lib")
    assert listed["pillow"]["version"] == version("pillow")
    assert (listed["opencv"]["thread_control"], listed["pillow"]["thread_control"]) == (True, False)


def test_the_flags_of_run_allow_what_a_plan_allows():
    """They are spelled out twice, so that --help need not import the plan's models."""
    flags = inspect.signature(run).parameters
    names = ("workers", "batch_size", "crop", "blocks")
    assert [flags[name].annotation.__metadata__[0].max for name in names] == [
        profiles.MAXIMUM_WORKERS,
        profiles.MAXIMUM_BATCH_SIZE,
        profiles.MAXIMUM_CROP,
        schema.MAXIMUM_REPETITIONS,
    ]
