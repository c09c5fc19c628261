"""What `train compare` concludes from invented rates, and what may be published of them."""

import itertools
import json
import math
import os
import random
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from imread_benchmark.analysis.evidence import load_root
from imread_benchmark.artifacts.root import ArtifactRoot
from imread_benchmark.cli.app import app
from imread_benchmark.environments.environment import capture_environment
from imread_benchmark.execution import bench
from imread_benchmark.execution.coordinator import Outcome
from imread_benchmark.workflows import job
from tests import images
from tests.evidence import invent
from tests.lab import Output
from tests.publication.desk import Desk
from tests.training import gym

CEILING = 100


@pytest.fixture(scope="module")
def environment():
    return capture_environment()


@pytest.fixture
def compare(lab, monkeypatch, capsys, environment):
    """`supply(config, stage)` is what a pipeline could deliver, or None if its runs fail."""
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(bench, "capture_environment", lambda *_: environment)

    def call(supply, *flags, psnr=40, noise=0.004, waits=1):
        def campaign(plan, bench, *_):
            stage = plan.file.experiment_name.removeprefix("train-")

            def rate(config, block):
                mean = CEILING if config.is_ceiling else supply(config, stage)
                mean = mean and min(mean, CEILING if config.step else math.inf)
                drawn = random.Random(f"{config} {block}").gauss(0, noise)
                return mean and mean * math.exp(drawn)

            def td_share(config):
                lost = 0 if config.is_ceiling else max(0, 1 - supply(config, stage) / CEILING)
                return waits * lost

            record = invent(bench.root.path, plan, rate, td_share=td_share, psnr=psnr)
            return Outcome(load_root(bench.root), record, record, 0, [])

        monkeypatch.setattr(job, "run_campaign", campaign)
        words = ["train", "compare", lab.folder(gym.LARGE), "--output", lab.root, "--crop=32"]
        words += ["--workers=0", "--workers=1", "--workers=2", "--decoder=pillow", "--json", *flags]
        words += [] if "--step-ms=5" in flags else ["--device=cpu", "--batch-size=2"]
        status = app(list(map(str, words)), standalone_mode=False)
        return Output(capsys.readouterr().out, "", words).json | {"status": status or 0}

    return call


def by_workers(config, _stage):
    return 60 * (1 + config.workers)


def needs_reducing(config, _stage):
    fix = config.pipeline.decoding.fix_names
    rate = (1 + config.workers) * (40 if "reduce" in fix or "reduced" in str(config) else 10)
    return rate * 0.98 ** len({*fix, *config.settings} & {"allocator", "buffers", "fuse"})


def stages_of(answer):
    return list(dict.fromkeys(row["stage"] for row in answer["results"]))


def page(lab):
    return (lab.root / "report.html").read_text()


def test_a_pipeline_that_keeps_up_gets_the_fewest_workers_and_no_contest(compare, lab):
    answer = compare(by_workers, "--present-workers=2")
    assert stages_of(answer) == ["diagnose", "confirm"]
    assert (answer["diagnosis"]["bottleneck"], answer["diagnosis"]["proven"]) == (False, True)
    assert (answer["diagnosis"]["workers"], answer["recommendation"]["workers"]) == (2, 1)
    assert "num_workers=1" in (lab.root / "pipeline.py").read_text()
    assert page(lab).count('class="answer"') == 1
    assert "<h2>The input pipeline is not the bottleneck</h2>" in page(lab)


def test_more_workers_are_the_cure_where_they_suffice(compare):
    answer = compare(by_workers, "--present-workers=0")
    assert answer["diagnosis"]["lost_share"] == pytest.approx(0.4, abs=0.01)
    assert answer["recommendation"]["name"] == "ImageFolder, 1 worker"
    assert answer["recommendation"]["won_back_share"] == pytest.approx(0.4, abs=0.01)


def test_time_that_is_lost_within_the_step_is_not_called_a_wait(compare):
    summary = compare(by_workers, "--present-workers=0", waits=0.5, noise=1e-6)["diagnosis"][
        "summary"
    ]
    assert summary.startswith("Training loses 40% (40 to 40) of the time")
    # Batches of 2, at 60 a second with a fifth spent waiting, and at 100.
    assert "took 26.7 ms, against 20.0 ms at the ceiling" in summary


def test_the_figures_come_from_the_fresh_blocks_and_not_from_the_lucky_ones(compare, lab):
    def supply(config, stage):
        return needs_reducing(config, stage) * (0.5 if stage == "confirm" else 1)

    answer = compare(supply)
    assert stages_of(answer) == ["diagnose", "screen", "contest", "confirm"]
    chosen, rates = answer["recommendation"], {}
    assert (chosen["name"], chosen["psnr_db"]) == ("ImageFolder + reduce, 2 workers", 40)
    [change] = chosen["changes"]
    assert (change["name"], change["gain"]) == ("reduce", pytest.approx(4, rel=0.02))
    assert f"at a smaller scale ({change['gain']:.2f}x)" in page(lab)
    assert chosen["images_per_second"] == pytest.approx(60, rel=0.01)
    for bundle in sorted(lab.bundles(), key=lambda bundle: bundle["run"]["block"]):
        if bundle["run"]["experiment_name"] == "train-confirm":
            own = rates.setdefault(json.dumps(bundle["run"]["config"]["settings"]), [])
            own.append(math.log(bundle["summary"]["images_per_second"]))
    present, winner, _ = sorted(rates.values())
    low, high = np.exp(stats.ttest_rel(winner, present).confidence_interval())
    assert chosen["interval"] == pytest.approx([low, high])
    assert chosen["won_back_share_interval"] == pytest.approx([1 - 1 / low, 1 - 1 / high])
    assert "still-waits" in [warning["kind"] for warning in answer["warnings"]]
    assert page(lab).count('class="answer"') == 1
    assert "wins back 75% (75 to 75) of the time" in page(lab)


def test_a_winner_that_fresh_blocks_do_not_confirm_is_not_recommended(compare, lab):
    compare(by_workers, "--seed=5")
    answer = compare(lambda c, stage: 30 if stage == "confirm" else needs_reducing(c, stage))
    assert answer["diagnosis"]["bottleneck"]
    assert answer["recommendation"] is None
    assert "no gain is proven" in answer["diagnosis"]["summary"]
    assert not (lab.root / "pipeline.py").exists()


@pytest.mark.parametrize(("flags", "psnr"), [((), 34), (("--exact-pixels",), 40)])
def test_other_pixels_are_chosen_only_if_they_are_near_and_allowed(compare, flags, psnr):
    answer = compare(needs_reducing, *flags, psnr=psnr)
    assert answer["recommendation"] is None
    assert "No contender measured over 5% faster" in answer["diagnosis"]["summary"]


def test_a_count_that_fresh_blocks_reject_gives_way_to_the_fastest_and_not_to_a_contender(
    compare, lab
):
    def supply(config, stage):
        return [50, 93 if stage == "diagnose" else 85, 100][config.workers]

    answer = compare(supply)
    assert (answer["diagnosis"]["bottleneck"], answer["recommendation"]["workers"]) == (False, 2)
    assert "Keep 2 workers: fewer were not confirmed" in answer["diagnosis"]["summary"]
    assert page(lab).count('class="answer"') == 1


def test_a_pipeline_that_keeps_up_is_not_warned_of_because_fewer_workers_do_not(compare):
    def supply(config, stage):
        return [50, 93 if stage == "diagnose" else 85, 100][config.workers]

    answer = compare(supply, "--present-workers=2")
    assert not answer["diagnosis"]["bottleneck"]
    assert "still-waits" not in [warning["kind"] for warning in answer["warnings"]]


def test_no_workers_are_kept_without_a_word_of_fewer(compare):
    def supply(config, stage):
        return [88 if stage == "diagnose" else 92, 100, 100][config.workers]

    assert "Keep 0 workers." in compare(supply, "--present-workers=0")["diagnosis"]["summary"]


def test_a_loss_is_not_called_a_wait_if_the_waits_alone_would_be_tolerated(compare):
    answer = compare(lambda *_: 89, "--present-workers=0", waits=0.6, noise=1e-6)
    assert answer["diagnosis"]["summary"].startswith("Training loses 11% ")


def test_a_decoder_that_refuses_a_file_is_not_timed_on_the_rest(compare, lab):
    lab.folder({"a/9.png": images.png()})
    answer = compare(needs_reducing, "--decoder=simplejpeg")
    assert {row["decoder"] for row in answer["results"]} == {"pillow"}
    assert "simplejpeg does not contend" in json.dumps(answer["warnings"])


def test_every_file_that_was_left_out_is_named_by_its_path_below_the_source(compare, lab):
    lab.folder({"a/page.jpg": b"<html>", "a/9.png": images.png()})
    answer = compare(by_workers, "--decoder=simplejpeg")
    assert {entry["path"] for entry in answer["excluded"]} == {"a/page.jpg", "a/9.png"}


def test_noise_that_could_hide_a_bottleneck_is_said(compare):
    diagnosis = compare(by_workers, "--blocks=2", noise=0.03)["diagnosis"]
    assert not diagnosis["proven"]
    assert "(not proven)" in diagnosis["summary"]


def test_failed_runs_of_the_present_pipeline_give_no_answer(compare, lab):
    def supply(config, stage):
        return None if (stage, config.workers) == ("confirm", 0) else by_workers(config, stage)

    answer = compare(supply, "--present-workers=0")
    assert "<h2>No answer</h2>" in page(lab)
    assert (answer["status"], answer["diagnosis"], answer["recommendation"]) == (1, None, None)


def test_a_simulation_is_labelled_and_supports_no_training_claim(compare, lab):
    answer = compare(by_workers, "--step-ms=5")
    assert (answer["simulated"], answer["claim"], answer["model"]) == (True, "loader-sizing", None)
    assert answer["diagnosis"]["summary"].startswith("Simulated: ")
    assert "<h2>Simulated: " in page(lab)
    desk, filters = Desk(lab, None), {"experiment_name": "train-confirm"}
    assert "only 'loader-sizing'" in desk.refusal(claim_scope="training", filters=filters)
    table = desk.generate(claim_scope="loader-sizing", filters=filters).text("table-training.md")
    assert "simulated step of 5 ms" in table
    assert "a simulation, not training" in table


@pytest.fixture
def trained(lab):
    profiles = [{"workers": 2, "image_folder": True}, {"workers": 2, "reduced_decode": True}]
    desk = Desk(lab, gym.plan(lab, repetitions=2, resize=256, worker_profiles=profiles))

    def rate(config, block):
        return CEILING if config.is_ceiling else (80 if "reduced" in str(config) else 20) + block

    desk.measure(rate, td_share=lambda config: 0 if config.is_ceiling else 0.25)
    return desk


def test_a_training_claim_names_its_model_and_device_and_the_changed_pixels(trained):
    files = trained.generate(claim_scope="training", formats=["markdown", "csv", "svg"])
    table = files.text("table-training.md")
    assert "resnet18 on cpu" in table.splitlines()[0]
    assert r"decode, 2 workers \[40.0 dB\] | 80.5 | 0.80 (0.74 to 0.87) | 25% " in table
    assert "resnet18 on cpu" in files.text("figure-training.svg")
    [row] = files.rows("training", psnr_db=40.0)
    assert (row["model"], float(row["td_share"])) == ("resnet18", pytest.approx(0.25))
    assert "write outputs: [training]" in trained.refusal(claim_scope="training", outputs="main")
    assert "refused" in trained.refusal(claim_scope="storage-supply")
    trained.lab.cli("report", trained.lab.root)
    assert "Training waits on its input pipeline 25% " in page(trained.lab)


def test_a_bundle_that_hides_steps_or_its_pixels_is_invalid(trained):
    bundles = load_root(ArtifactRoot(trained.lab.root)).bundles.values()
    sound = next(bundle for bundle in bundles if bundle.runtime.squared_errors)
    [own] = sound.samples.passes
    spans = own.stepping.compute_nanoseconds

    def with_spans(spans):
        stepping = own.stepping.model_copy(update={"compute_nanoseconds": spans})
        passes = [own.model_copy(update={"stepping": stepping})]
        return replace(sound, samples=sound.samples.model_copy(update={"passes": passes}))

    silent = replace(sound, runtime=sound.runtime.model_copy(update={"squared_errors": None}))
    for bundle, cause in (
        (with_spans(spans[1:]), "does not record every step"),
        (with_spans([2 * span for span in spans]), "steps do not fit"),
        (silent, "how each image differs"),
    ):
        assert cause in next(bundle.contradictions())


def test_no_share_of_a_ceiling_that_the_filters_left_out_is_published(trained):
    files = trained.generate(claim_scope="training", filters={"config.workers": 2})
    assert [row["ratio"] for row in files.rows("training")] == ["", ""]


def test_a_decoder_with_wrong_pixels_does_not_contend(compare, lab, monkeypatch):
    lab.install("wrong")
    monkeypatch.chdir(lab.path / "site")
    lab.folder({"a/9.jpg": images.poisoned()})
    answer = compare(needs_reducing, "--decoder=misbehaving:inverted_on_poison")
    assert {row["decoder"] for row in answer["results"]} == {"pillow"}
    assert "is never recommended here: it gives wrong pixels" in json.dumps(answer["warnings"])


def test_what_noise_cannot_tell_apart_is_measured_again_before_it_is_chosen(compare):
    luck = itertools.cycle([0.05, 9, 9])  # by block: near the fastest, with no proof

    def supply(config, stage):
        is_lucky = stage == "contest" and config.workers == 1
        return needs_reducing(config, stage) / 2 * (next(luck) if is_lucky else 1)

    answer = compare(supply)
    assert stages_of(answer) == ["diagnose", "screen", "contest", "contest-again", "confirm"]
    assert answer["recommendation"]["name"] == "ImageFolder + reduce, 2 workers"


def test_a_change_is_judged_beside_the_decoder_that_is_chosen(compare):
    """OpenCV has no reduced decode, so beside it that would seem to gain nothing."""
    answer = compare(needs_reducing, "--present-decoder=pillow", "--decoder=opencv")
    assert answer["recommendation"]["name"] == "files + reduced decode, pillow, 2 workers"


def test_a_change_whose_gain_noise_could_hide_is_measured_again(compare):
    luck = itertools.cycle([0.2, 30, 30])

    def supply(config, stage):
        is_lucky = stage == "screen" and config.settings.get("fix") == "buffers+resize+fuse"
        return needs_reducing(config, stage) * (next(luck) if is_lucky else 1)

    answer = compare(supply)
    assert stages_of(answer) == ["diagnose", "screen", "screen-again", "contest", "confirm"]
    assert answer["recommendation"]["changes"][0]["gain"] == pytest.approx(4, rel=0.02)
