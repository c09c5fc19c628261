"""Faults of the machine, as every command reports them."""

import errno
import os
import resource
import stat
import sys
from importlib import import_module

import pytest

from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from imread_benchmark.report.page.render import render_page
from tests.paper.desk import rate

app = import_module("imread_benchmark.cli.app")


@pytest.fixture
def fails(monkeypatch, capsys):
    monkeypatch.setattr(app.signal, "signal", lambda *_: None)
    monkeypatch.setattr(app.gc, "set_threshold", lambda *_: None)

    def call():
        with pytest.raises(SystemExit) as stopped:
            app.main()
        return stopped.value.code, capsys.readouterr().err

    return call


@pytest.mark.parametrize(
    ("number", "fix"),
    [
        (errno.ENOSPC, "free some disk space"),
        (errno.EROFS, "a directory that can be written to"),
        (errno.EACCES, "change its permissions"),
    ],
)
def test_a_disk_that_refuses_is_named_with_its_cure(fails, monkeypatch, lab, number, fix):
    def refuse(_descriptor):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(os, "fsync", refuse)
    monkeypatch.setattr(sys, "argv", ["", "platform", "capture", f"--output={lab.path}/p.json"])
    status, said = fails()
    assert status == 1
    assert f"{lab.path}/p.json: {os.strerror(number)}" in said
    assert fix in said


def test_windows_gets_a_message(fails, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert fails() == (2, "error: this program does not run on Windows\n  run it under WSL\n")


def test_packages_stores_and_publications_follow_the_umask(desk):
    lab = desk.lab
    desk.measure()
    desk.spec()
    desk.publish(umask=0o002)
    words = ("--name=x", f"--workload=w={lab.folder()}", "--output-root=made")
    package = lab.cli("dataset", "package", *words, umask=0o002).json["descriptor"]
    lab.cli("dataset", "publish", package, "--store=store", umask=0o002)
    paths = [
        path for name in ("out", "made/packages", "store") for path in (lab.path / name).rglob("*")
    ]
    assert len(paths) > 15
    assert {(p.is_dir(), stat.S_IMODE(p.stat().st_mode)) for p in paths} == {
        (True, 0o775),
        (False, 0o664),
    }


def test_a_decoder_with_no_run_at_all_is_a_hole_on_the_page(desk):
    desk.measure(lambda config, block: config.decoder != "simplejpeg" and rate(config, block))
    page = render_page(load_root(ArtifactRoot(desk.lab.root))).decode()
    assert "<li>simplejpeg, block 0: not run</li>" in page
    assert "one of them may be the fastest" in page


def test_a_campaign_resumes_once_its_output_can_be_written(fails, monkeypatch, lab):
    def read_only_after_a_bundle(descriptor):
        if list(lab.root.glob("runs/*")):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS))
        sync(descriptor)

    sync = os.fsync
    lab.plan(repetitions=3)
    monkeypatch.chdir(lab.path)
    monkeypatch.setattr(os, "fsync", read_only_after_a_bundle)
    monkeypatch.setattr(sys, "argv", ["", *map(str, lab.campaign_arguments())])
    assert "a directory that can be written to" in fails()[1]
    assert lab.campaign().counts == (2, 1, 0)


_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))


@pytest.mark.parametrize(
    "command",
    [
        "plan validate typed.yml",
        "publish typed.yml --artifact-root=. --output-dir=out",
        "storage compare --options=typed.yml",
    ],
)
def test_a_file_past_a_limit_is_refused_within_caps_on_memory_and_cpu_time(lab, command):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    lab.variables["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves memory
    for text in (_BOMB, "[" * 200_000, None):
        with open(lab.path / "typed.yml", "w") as file:
            file.write(text) if text else file.truncate(2**36)
        assert "over the limit" in lab.cli(*command.split(), status=2, preexec_fn=cap).stderr
