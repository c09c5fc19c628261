import os
import re

import pytest

from imread_benchmark.core.errors import InputError
from imread_benchmark.datasets.builder import NewItem, build_package
from imread_benchmark.plans.reader import read_plan
from imread_benchmark.plans.writer import instantiate
from tests.lab import PROJECT

TEMPLATE = PROJECT / "examples/smoke.template.yaml"
CLEAN = """\
schema_version: "2.0"
experiment_name: demo
seed: 10
repetitions: 2
matrix:
  decoders:
    pillow: {threads: [default]}
    opencv: {threads: [default]}
  protocols:
    decode-memory: {}
    loader-supply:
      worker_profiles:
        - {workers: [0], batch_size: 4}
        - {workers: [2], batch_size: 4}
measurement:
  minimum_timed_seconds: 0.001
"""
PROFILES = "- {workers: [0], batch_size: 4}\n        - {workers: [2], batch_size: 4}"
DECODERS = "\n    pillow: {threads: [default]}\n    opencv: {threads: [default]}"


@pytest.fixture
def read(lab):
    def read(content):
        path = lab.path / "plan.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_plan(path, lab.package().path)

    return read


def edited(old, new):
    assert old in CLEAN
    return CLEAN.replace(old, new, 1)


SAME = {
    "bom": CLEAN.encode("utf-8-sig"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "utf-16": CLEAN.encode("utf-16"),
    "document markers": f"---\n{CLEAN}...\n",
    "trailing tab": edited("seed: 10", "seed: 10\t# why"),
    "bare version": edited('"2.0"', "2.0"),
    "exponent": edited("0.001", "1e-3"),
    "leading zero": edited("seed: 10", "seed: 010"),
    "one worker count": edited("workers: [2]", "workers: 2"),
    "joined profiles": edited(PROFILES, "- {workers: [2, 0], batch_size: 4}"),
    "no braces": edited("decode-memory: {}", "decode-memory:"),
    "capitals": edited("pillow:", "Pillow:"),
    "list of names": edited(DECODERS, " [opencv, pillow]"),
    "merge": edited(PROFILES, "- &p {workers: 0, batch_size: 4}\n        - {<<: *p, workers: 2}"),
    "unused setting": edited("workers: [0],", "workers: [0], prefetch_factor: 8,"),
    "stated default": CLEAN + "  schedule: sequential\n",
    "another name": edited("demo", "other"),
    "more blocks": edited("repetitions: 2", "repetitions: 9"),
    "a timeout": CLEAN + "execution: {run_timeout_seconds: 5}\n",
}


@pytest.mark.parametrize("form", SAME)
def test_a_plan_as_people_save_it_has_the_id_of_the_clean_form(read, form):
    clean, other = read(CLEAN), read(SAME[form])
    assert other.identity.plan_id == clean.identity.plan_id
    assert other.expand()[:12] == clean.expand()


@pytest.mark.parametrize(
    "content",
    [
        edited("seed: 10", "seed: 11"),
        edited("0.001", "0.002"),
        edited("[2]", "[3]"),
        edited("opencv: {threads: [default]}", "opencv: {threads: [1]}"),
        edited("      worker_profiles", "      crop: 8\n      worker_profiles"),
        edited("      worker_profiles", "      delivery: tensor\n      worker_profiles"),
        CLEAN + "  schedule: turns\n",
        CLEAN + "  warmup_passes: 2\n",
        CLEAN + "dataset: {logical_repeat_factor: 2}\n",
    ],
    ids=range(9),
)
def test_what_changes_the_measurement_changes_the_id(read, content):
    assert read(content).identity.plan_id != read(CLEAN).identity.plan_id


REFUSED = [
    ("loader-supply", "loader_supply", 11, "did you mean 'loader-supply'?"),
    ("repetitions", "repetitons", 4, "did you mean 'repetitions'?"),
    ("worker_profiles", "worker_profile", 12, "did you mean 'worker_profiles'?"),
    ("[2], batch_size", "[2], batchsize", 14, "did you mean 'batch_size'?"),
    ("minimum_timed_seconds", "minimum_seconds", 16, "did you mean 'minimum_timed_seconds'?"),
    ("  protocols:", "  protocol:", 9, "did you mean 'protocols'?"),
    ("repetitions: 2", "seed: 2", 4, "duplicate key 'seed'"),
    ("opencv:", "PILLOW:", 8, "duplicate key 'PILLOW'"),
    ("opencv:", "opnecv:", 8, "did you mean 'opencv'?"),
    ("    opencv", "\topencv", 8, "indent with spaces"),
    ("schema_version", "```yaml\nschema_version", 1, "cannot start any token"),
    ("seed: 10", "seed:\xa010", 4, "from line 3"),
    ("0.001", ".nan", 16, "'.nan' is not valid"),
    ("0.001", ".inf", 16, "'.inf' is not valid"),
    ("0.001", "inf", 16, "finite"),
    ("0.001", "0,5", 16, "'0,5' is not valid"),
    ("0.001", "", 16, "has no value"),
    ("demo", "demo-WORKLOAD_ID", 2, "plan instantiate"),
    ("repetitions: 2", "repetitions: 100000000", 4, "1000"),
    ("repetitions: 2", "repetitions: yes", 4, "integer"),
    ("[2]", "[-1]", 14, "greater than or equal to 0"),
    ("[2]", "[]", 14, "at least 1"),
    ("pillow: {threads: [default]}", "pillow: {threads: [1]}", 7, "cannot set a thread count"),
    ("opencv: {threads: [default]}", "opencv: {threads: [0]}", 8, "not a thread count"),
    ('"2.0"', '"3.0"', 1, "upgrade"),
    ("seed: 10", "execution: {per_run_subprocess: false}", 3, "false is refused"),
    ("seed: 10", "execution: {checkpoint_each_run: no}", 3, "false is refused"),
    ("minimum_timed_seconds: 0.001", "schedule: turn", 16, "did you mean 'turns'?"),
    ("seed: 10", "dataset: {selection: {expected_items: 5}}", 3, "has 4"),
    ("seed: 10", "dataset: {workload_id: mian}", 3, "did you mean 'main'?"),
    ("seed: 10", f"dataset: {{package_id: {'1' * 64}}}", 3, f"package_id is {'1' * 64}"),
    ("seed: 10", f"dataset: {{manifest_id: 12e{'3' * 61}}}", 3, f"manifest_id is 12e{'3' * 61}"),
    ("seed: 10", "environments: {simd: a/python, SIMD: b/python}", 3, "duplicate key 'SIMD'"),
    (DECODERS, " [pillow@a, pillow@b]", 6, "pillow@b has no Python"),
    ("measurement:", "---\nmeasurement:", 16, "a second document"),
]


@pytest.mark.parametrize(("old", "new", "line", "said"), REFUSED, ids=range(len(REFUSED)))
def test_a_mistake_is_refused_with_its_line_and_a_fix(read, old, new, line, said):
    with pytest.raises(InputError) as caught:
        read(edited(old, new))
    assert f"plan.yaml:{line}: " in str(caught.value)
    assert said in str(caught.value)


def test_all_mistakes_are_reported_at_once(read):
    content = edited("repetitions: 2", "repetitons: 2\nseed: 3").replace("opencv", "cv3")
    with pytest.raises(InputError) as caught:
        read(content.replace("loader-supply", "loader_supply").replace("0.001", ".nan"))
    assert re.findall(r"plan.yaml:(\d+)", str(caught.value)) == ["4", "5", "9", "12", "17"]


def test_an_environment_that_no_decoder_names_is_said(lab, read):
    assert not read(CLEAN).warnings
    read(edited("seed: 10", "environments: {simd: a/python}"))
    said = lab.cli("plan", "validate", "plan.yaml", "--package-descriptor", lab.package().path)
    assert said.stderr == "warning: plan.yaml:3: no decoder is measured in simd: add pillow@simd\n"


def bomb():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x, x]"]
    return "\n".join(lines + [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 30)])


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (bomb(), "limit of 20,000 values"),
        ("a: " + "[" * 100_000, "limit of 32 levels"),
        (
            "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(99)),
            "32 levels",
        ),
        ("a: &a [*a]", "unknown alias"),
        ("#" * 300_000, "limit of 256 KiB"),
        (
            edited("[2]", str(list(range(64)))).replace(
                "opencv: {threads: [default]}", f"opencv: {{threads: {list(range(1, 65))}}}"
            ),
            "2,000 configurations",
        ),
        ("", "empty"),
        ("just words", "not a plan"),
        ("experiment_name: caf\xe9\n".encode("latin-1"), "save it as UTF-8"),
    ],
    ids=range(9),
)
def test_what_is_no_plan_or_passes_a_limit_is_refused(read, content, said):
    with pytest.raises(InputError, match=said):
        read(content)


def test_a_path_in_a_plan_starts_from_the_plan_and_one_on_the_command_line_from_here(lab):
    descriptor = lab.package().path
    (lab.path / "plans").mkdir()
    relative = os.path.relpath(descriptor, lab.path / "plans")
    (lab.path / "plans/a.yaml").write_text(f"{CLEAN}dataset: {{descriptor: {relative}}}")
    (lab.path / "plans/b.yaml").write_text(f"{CLEAN}dataset: {{descriptor: /nowhere}}")
    lab.variables["HOME"] = str(lab.path)
    flag = f"--package-descriptor={descriptor.relative_to(lab.path)}"
    in_file = lab.cli("plan", "validate", "~/plans/a.yaml").json
    assert in_file == lab.cli("plan", "validate", "plans/b.yaml", flag).json
    assert in_file["run_count_per_platform"] == 12


def test_each_block_holds_every_configuration_once_in_its_own_order(read):
    slots = read(edited("repetitions: 2", "repetitions: 5")).expand()
    blocks = [tuple(str(s.config) for s in slots if s.block == block) for block in range(5)]
    assert len({frozenset(block) for block in blocks}) == 1
    assert len(set(blocks[0])) == len(blocks[0]) == 6
    assert len(set(blocks)) == 5


def test_instantiate_fills_every_workload_and_keeps_a_name_of_digits_as_text(tmp_path):
    workloads = {name: [NewItem("a.jpg", None, name.encode())] for name in ("007", "1e3", "null")}
    plans = instantiate(TEMPLATE, build_package("p", workloads, tmp_path, {}), [], tmp_path)
    again = [read_plan(tmp_path / f"{name}.yaml") for name in workloads]
    assert [plan.dataset.workload_id for plan in again] == list(workloads)
    assert [plan.file.experiment_name for plan in again] == [f"smoke-{n}" for n in workloads]
    assert [plan.run_count for plan in plans] == [9, 9, 9]
