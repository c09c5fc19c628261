"""What a page concludes from invented rates of training steps, and what may be published."""

from dataclasses import replace

import pytest

from imread_benchmark.evidence.reader import load_root
from imread_benchmark.evidence.root import ArtifactRoot
from tests.paper.desk import Desk
from tests.worker import gym

CEILING = 100


def page(lab):
    return (lab.root / "report.html").read_text()


def answered(lab, rate, td_share, protocol="train-step", **section):
    """The page of one pipeline, with a rate for each block."""
    profile = {"workers": 2, "batch_size": 2}
    desk = Desk(lab, gym.plan(lab, protocol, repetitions=2, worker_profiles=profile, **section))
    desk.measure(
        lambda config, block: CEILING if config.is_ceiling else rate[block],
        td_share=lambda config: 0 if config.is_ceiling else td_share,
    )
    lab.cli("report", lab.root)
    return desk


@pytest.mark.parametrize(
    ("rate", "td_share", "said"),
    [
        ((98, 98.001), 0.02, "<h2>The input pipeline is not the bottleneck</h2>"),
        ((90, 99), 0.02, "<h2>The input pipeline is not the bottleneck (not proven)"),
        ((89, 89.001), 0.06, "<h2>Training loses 11% "),
        # Batches of 2, at 60 a second with a fifth spent waiting, and at 100.
        ((60, 60.001), 0.2, "took 26.7 ms, against 20.0 ms at the ceiling"),
    ],
)
def test_a_wait_is_told_from_a_slower_step_and_from_noise(lab, rate, td_share, said):
    answered(lab, rate, td_share)
    assert said in page(lab)


def test_a_simulation_is_labelled_and_supports_no_training_claim(lab):
    desk = answered(lab, (60, 61), 0.4, "simulated-step", step_ms=5)
    assert "<h2>Simulated: " in page(lab)
    assert "only 'loader-sizing'" in desk.refusal(claim_scope="training")
    table = desk.generate(claim_scope="loader-sizing").text("table-training.md")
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
