"""A job's answer fits one screen, and --verbose has the rest."""

import numpy as np
import pytest
from PIL import Image

from tests import images
from tests.layouts import shelf
from tests.worker import gym

pytestmark = pytest.mark.hurried


def test_run_leads_with_its_advice_and_its_module_works(lab):
    bad = {f"bad-{n}.jpg": b"<html>" for n in range(3)}
    words = ["run", lab.folder(images.plain(9) | bad), "--decoder=simplejpeg", "--decoder=opencv"]
    words += ["--workers=0", "--workers=1", "--crop=32", "--batch-size=2", "--blocks=2"]
    printed = lab.cli(*words).stdout
    answer = lab.cli(*words, "--json").json
    assert printed.startswith(f"Recommendation: {answer['recommendation']['decoder']} with")
    assert len(printed.splitlines()) <= 30
    assert "Left out: bad-0.jpg" in printed
    assert "and 2 more" in " ".join(printed.split())
    assert "decode-memory: " not in printed
    assert "decode-memory: 9 files" in lab.cli(*words, "--verbose").stdout
    [statement] = [line for line in printed.splitlines() if line.startswith("from ")]
    assert statement == "from fast_decoder import load_image, make_loader"
    exec((lab.path / "imread-results/fast_decoder.py").read_text(), scope := {})
    path = next((lab.path / "images").glob("[!b]*.jpg"))
    assert np.abs(scope["load_image"](path) - np.array(Image.open(path), int)).mean() < 3


def test_a_file_of_the_users_with_the_modules_name_is_not_replaced(lab):
    (lab.path / "fast_decoder.py").write_text("mine")
    assert "was not written by" in lab.cli("run", lab.folder(), "--output=.", status=2).stderr


@pytest.mark.parametrize("job", ["storage", "train"])
def test_the_other_jobs_fit_too(lab, job):
    if job == "storage":
        hr, lr = shelf.pairs(lab.path, count=2, size=(480, 720))
        flags = [hr, "--paired-with", lr, "--workers=0"]
    else:
        flags = [lab.folder(gym.LARGE), "--step-ms=100", "--crop=32", "--batch-size=2"]
        flags += ["--workers=0"]
    printed = lab.cli(job, "compare", *flags, "--blocks=2").stdout
    assert len(printed.splitlines()) <= 30
    assert printed.startswith("Recommendation: " if job == "storage" else "\nSimulated: ")
    assert f"Report: imread-results/{'train/' * (job == 'train')}report.html" in printed
