import html
import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, features
from scipy import stats

from imread_benchmark.cli.app import app
from imread_benchmark.core.progress import Progress
from imread_benchmark.decode.answer import answer_record
from imread_benchmark.decode.job import run_job
from imread_benchmark.decode.options import Options
from imread_benchmark.decode.snippets import python_for
from imread_benchmark.decode.stages import Stages, worker_counts
from imread_benchmark.decoders.registry import load_adapter
from imread_benchmark.environments.resources import Resources
from imread_benchmark.jobs.file_sample import sample_files
from imread_benchmark.measure.preflight import Preflight
from imread_benchmark.plans.expansion import configurations
from imread_benchmark.plans.reader import read_plan
from tests import images, specimens, warm

QUICK = ("--decode-only", "--blocks=2", "--decoder=simplejpeg")
PILLOW_ALONE = ("--decode-only", "--blocks=1", "--decoder=pillow")
pytestmark = pytest.mark.hurried


def run(lab, *arguments, **options):
    return lab.cli("run", *arguments, "--output", lab.root, "--json", **options)


def options_for(lab, **given):
    unset = dict.fromkeys(("path", "sample", "batch_size", "worker_python"))
    off = dict.fromkeys(("fresh", "decode_only", "keeps_all"), False)
    usual = {"decoders": [], "workers": [], "environments": {}, "crop": 32, "blocks": 1, "seed": 0}
    return Options(output=lab.root, **unset | off | usual | given)


def measured(output, protocol):
    return {row["decoder"] for row in output.json["results"] if row["protocol"] == protocol}


def test_from_a_folder_to_a_recommendation_whose_code_works(lab):
    lab.install("sleepy")
    folder = lab.folder(images.plain(12) | {"png.jpg": images.png(), "notes.txt": b""})
    flags = ("--decoder=simplejpeg", "--decoder=sleepy", "--blocks=3", "--workers=2")
    output = run(lab, folder, *flags, "--crop=32", "--batch-size=4")
    answer = output.json
    assert output.stderr.index("First ranking") < output.stderr.index("loader-supply")
    assert measured(output, "decode-memory") == {"pillow", "simplejpeg", "sleepy"}
    assert "sleepy" not in measured(output, "loader-supply")
    assert "sleepy" in [each["decoder"] for each in answer["screened_out"]]
    assert set(output.excluded) == {("png.jpg", "simplejpeg")}
    assert answer["sample"]["skipped_files"] == 1

    def rates(row):
        bundles = sorted(lab.bundles(), key=lambda bundle: bundle["run"]["block"])
        return [
            bundle["summary"]["images_per_second"]
            for bundle in bundles
            if bundle["run"]["config"]["decoder"] == row["decoder"]
            and bundle["run"]["config"]["settings"].get("workers") == row["workers"]
        ]

    for row in answer["results"]:
        assert row["images_per_second"] == pytest.approx(stats.gmean(rates(row)))
        if row["decoder"] != "pillow":
            test = stats.ttest_rel(np.log(rates(row)), np.log(rates(row | {"decoder": "pillow"})))
            assert row["interval"] == pytest.approx(np.exp(test.confidence_interval()))
    recommendation, scope = answer["recommendation"], {}
    exec(recommendation["python"], scope)
    assert np.array_equal(scope["load_image"](folder / "png.jpg"), Image.open(folder / "png.jpg"))
    assert scope["make_loader"]([1]).num_workers == recommendation["workers"]

    again = lab.cli("run", folder, *flags, "--crop=32", "--batch-size=4", "--output", lab.root)
    assert f"({len(lab.bundles())} from an earlier call" in again.stdout
    assert f"Recommendation: {recommendation['decoder']} with" in again.stdout
    assert "supply, not training time" in again.stdout
    resumed = [lab.cli("campaign", "run", p, "--artifact-root", lab.root) for p in answer["plans"]]
    assert [each.counts[0] for each in resumed] == [0, 0]


def test_with_all_the_loader_gets_every_decoder_that_it_can_take_in_settings_that_suit_them(
    lab, monkeypatch
):
    """One call for all of these, since each run in the loader imports torch."""
    monkeypatch.delenv(warm.HURRIED)  # a pass must hold several turns
    lab.install("fork_shy", "solitary")
    # Without --all, its wrong pixels for the poisoned file would screen fork_shy out.
    bad = {"cut.jpg": images.claiming(6000, 6000)[:700], "poisoned.jpg": images.poisoned()}
    folder = lab.folder(images.plain() | bad)
    flags = ("--decoder=fork_shy", "--decoder=solitary", "--workers=0", "--workers=1")
    output = run(lab, folder, *flags, "--all", "--blocks=1", "--crop=32")
    assert measured(output, "decode-memory") == {"pillow", "fork_shy", "solitary"}
    assert measured(output, "loader-supply") == {"pillow", "fork_shy"}
    assert output.json["screened_out"][0]["reason"] == "is measured in decode-memory only"
    assert output.json["recommendation"]["unmeasured_ties"] == ["solitary"]
    assert "one-block" in output.warnings
    # Fork is avoided for a library that hangs, and an excluded file shrinks no setting.
    assert {bundle["runtime"]["start_method"] for bundle in lab.bundles()} == {None, "spawn"}
    assert output.json["recommendation"]["settings"]["batch_size"] == 32
    # Without workers, both get the same few batches in turn.
    one, other = (
        bundle["samples"]["passes"][0]["turn_items"]
        for bundle in lab.bundles()
        if bundle["run"]["config"]["settings"].get("workers") == 0
    )
    assert (one, one[0] % 32, len(one) > 1) == (other, 0, True)
    rows = {(row["decoder"], row["workers"]): row for row in output.json["results"]}
    for workers in (None, 0, 1):
        ours, base = rows["fork_shy", workers], rows["pillow", workers]
        ratio = ours["images_per_second"] / base["images_per_second"]
        assert ours["ratio_to_baseline"] == pytest.approx(ratio)


def test_a_default_screen_has_looks_and_forks_and_the_loader_is_frozen_and_drops_nothing(lab):
    flags = ("--decoder=simplejpeg", "--workers=0", "--crop=32", "--batch-size=2")
    answer = run(lab, lab.folder(), *flags).json
    screen, loader = (read_plan(Path(path)).file for path in answer["plans"])
    assert (screen.measurement.looks, screen.measurement.drop_losers) == ((3, 5), True)
    assert (loader.measurement.schedule, loader.measurement.looks) == ("frozen", ())
    assert (loader.measurement.turn_seconds, loader.measurement.warmup_passes) == (0.1, 1)
    assert {bundle["run"]["start"] for bundle in lab.bundles()} == {"fork"}


@pytest.mark.parametrize("given", [{"blocks": 9}, {"keeps_all": True}, {"decode_only": True}])
def test_nothing_is_dropped_where_the_user_has_said_what_to_measure(lab, given):
    sampled = sample_files(options_for(lab, path=lab.folder()), lab.root, 2**30)
    preflight = Preflight(Resources.capture(), 0.6, sampled.workload.size, "fork", {"torch"}, {})
    plan = Stages(options_for(lab, **{"blocks": None, **given}), preflight).screen(["pillow"])
    assert (plan.repetitions, plan.measurement.drop_losers) == (9, False)
    assert plan.measurement.turn_seconds == (0.1 if "decode_only" in given else None)


def test_the_coordinator_needs_no_torch_for_a_decoder_that_does(lab):
    """Every forked command fails if it has imported torch. These go beyond the screen."""
    lab.plan(["torchvision"], loader={"worker_profiles": [{"workers": 0}]})
    assert lab.campaign().counts == (1, 0, 0)
    lab.cli("report", lab.root)


def test_the_printed_code_falls_back_to_pillow_for_what_the_decoder_refuses(lab):
    from imread_benchmark.decode.snippets import python_for
    from imread_benchmark.decoders import pillow, simplejpeg
    from imread_benchmark.plans.configuration import Configuration

    config = Configuration(
        protocol_id="decode-memory",
        method_version=1,
        decoder="simplejpeg",
        threads=None,
        settings={},
    )
    scope = {}
    exec(python_for(config, simplejpeg.DECODER.recipe(), pillow.DECODER.recipe()), scope)
    path = lab.folder({"a.jpg": images.png()}) / "a.jpg"
    with pytest.raises(ValueError, match="JPEG"):
        scope["decode"](path.read_bytes())
    assert np.array_equal(scope["load_image"](path), images.picture())


def test_a_second_call_resumes_every_block_and_fresh_does_not(lab):
    archive = shutil.make_archive(str(lab.path / "images"), "zip", lab.folder())
    flags = (*PILLOW_ALONE, "--blocks=2")
    first = run(lab, archive, *flags)
    again = run(lab, lab.folder(), *flags)
    assert (again.counts, again.json["results"]) == ((0, 2, 0), first.json["results"])
    fewer = run(lab, lab.folder(), *flags, "--blocks=1")  # it cannot pick the lucky ones
    assert {row["blocks"] for row in fewer.json["results"]} == {2}
    fresh = run(lab, archive, *flags, "--fresh")
    assert fresh.counts == (2, 0, 0)
    run(lab, archive, *PILLOW_ALONE, "--sample=2", "--fresh")  # another sample changes nothing
    assert run(lab, archive, *flags).json["results"] == fresh.json["results"]


def test_without_a_path_it_is_a_labelled_demonstration(lab):
    output = lab.cli("run", *PILLOW_ALONE, "--sample=12")
    assert "Demonstration: 12 of 112 images from the built-in sample" in output.stdout
    assert "This is a demonstration" in output.stdout


def test_decoders_that_cannot_serve_are_set_aside_with_the_reason(lab):
    lab.install("bgr", "absent")
    folder = lab.folder({f"{seed}.png": images.png(seed) for seed in range(3)})
    flags = ("--decoder=bgr", "--decoder=absent", "--decoder=opencv", "--blocks=1")
    output = run(lab, folder, *QUICK, *flags)
    aside = {each["decoder"]: each["reason"] for each in output.json["set_aside"]}
    assert set(aside) == {"bgr", "absent", "simplejpeg"}
    assert "cannot read 3 of 3 files" in aside["simplejpeg"]
    assert measured(output, "decode-memory") == {"pillow", "opencv"}
    assert "storage compare" in json.dumps(output.json["warnings"])


@pytest.mark.parametrize(("name", "status"), [("wrong", 0), ("crashing", 1)])
def test_a_decoder_that_gives_wrong_pixels_or_crashes_is_never_recommended(lab, name, status):
    lab.install(name)
    folder = lab.folder(images.plain() | {"bad.jpg": images.poisoned()})
    output = run(lab, folder, "--decode-only", "--blocks=1", "--decoder", name, status=status)
    recommendation = output.json["recommendation"]
    assert (recommendation["decoder"], recommendation["tied_with"]) == ("pillow", [])
    assert name in output.warnings["untrusted"]


def test_refusals_that_add_up_do_not_leave_nothing_to_measure(lab):
    folder = lab.folder({"a.png": images.png(), "cmyk.jpg": images.awkward()["cmyk.jpg"]})
    output = run(lab, folder, *QUICK, "--decoder=skimage", "--blocks=1")
    assert measured(output, "decode-memory") == {"pillow", "skimage"}
    assert "under half in common" in output.json["set_aside"][0]["reason"]


def test_a_configuration_with_a_failed_run_is_not_chosen_and_that_is_said(lab):
    lab.install("late_error")
    output = run(lab, lab.folder(), "--decode-only", "--blocks=1", "--decoder=late_error", status=1)
    assert output.json["recommendation"]["decoder"] == "pillow"
    assert "late_error" in output.warnings["incomplete"]


def test_a_cautious_choice_that_may_cost_much_is_flagged(lab):
    output = run(lab, lab.folder(), *QUICK, "--blocks=1")
    recommendation = output.json["recommendation"]
    rates = {row["decoder"]: row["images_per_second"] for row in output.json["results"]}
    lead = max(rates.values()) / rates["pillow"]
    assert recommendation["decoder"] == "pillow"
    assert recommendation["fastest"]["ratio_to_recommended"] == pytest.approx(lead)
    assert ("weak-evidence" in output.warnings) == (lead > 1.05)


def test_one_image_is_measured_with_a_warning(lab):
    output = run(lab, lab.folder(images.plain(1)), *PILLOW_ALONE)
    assert "1 distinct image" in output.warnings["few-images"]


def test_a_files_name_stays_text_on_the_terminal(lab):
    folder = lab.folder(images.plain() | {"[bold]a\n\x1b[2J[/x].jpg".replace("/", ""): b""})
    for flags in ([], ["--verbose"]):
        assert " [bold]a\\n\\x1b[2J[x].jpg" in lab.cli("run", folder, *PILLOW_ALONE, *flags).stdout


@pytest.mark.parametrize(
    ("files", "arguments", "said"),
    [
        ({"a.txt": b""}, ["images"], "images: no images"),
        ({"a.jpg": b"<html>"}, ["images", *QUICK], "Pillow, the reference, reads none"),
        ({"a.jpg": b""}, ["absent"], "absent: no such folder"),
        ({"a.txt": b"x"}, ["images/a.txt"], "not a folder, nor a whole ZIP or tar"),
        ({"a.jpg": b""}, ["images", "--decoder=pilow"], "did you mean 'pillow'?"),
    ],
)
def test_bad_input_gets_a_short_error(lab, files, arguments, said):
    lab.folder(files)
    assert said in run(lab, *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("cores", "counts"),
    [(1, [0, 1]), (2, [0, 2]), (4, [0, 2, 4]), (16, [0, 4, 8, 16]), (64, [0, 8, 16, 32, 64])],
)
def test_worker_counts_follow_the_cores(cores, counts):
    assert worker_counts(cores) == counts


def test_settings_shrink_to_the_quota_and_the_shared_memory_and_it_says_so(lab, monkeypatch):
    tight = replace(Resources.capture(), cpu_quota=1.0, shared_memory=4 * 8 * 224 * 224 * 3)
    monkeypatch.setattr(Resources, "capture", lambda: tight)
    options = options_for(lab, path=lab.folder(), decoders=["pillow"], crop=224, seed=1)
    answer = run_job(options, Progress(), lambda rows: None)
    settings = [row.cell.config.settings for row in answer.rows if row.cell.config.settings]
    assert sorted((each["workers"], each["batch_size"]) for each in settings) == [(0, 8), (1, 8)]
    [warning] = [each for each in answer.job.warnings if each.kind == "settings-shrunk"]
    assert "/dev/shm" in warning.message


def test_workers_shrink_to_the_memory(lab):
    sampled = sample_files(options_for(lab, path=lab.folder()), lab.root, 2**30)
    options = options_for(lab, batch_size=8)
    resources = Resources(tuple(range(32)), None, 4 * 2**30, None, 2**16)
    preflight = Preflight(resources, 0.6, sampled.workload.size, "spawn", {"torch"}, {})
    plan, [warning] = Stages(options, preflight).loader(["pillow"], "0" * 64)
    assert max(config.workers for config in configurations(plan.matrix)) == 4  # five times 448 MiB
    assert (warning.kind, "memory" in warning.message) == ("settings-shrunk", True)


@pytest.mark.parametrize("every", [False, True])
def test_only_with_all_does_a_decoder_that_lost_the_screen_go_on(lab, monkeypatch, every):
    offered = []
    monkeypatch.setattr(Stages, "loader", lambda _, names, __: (offered.extend(names), []))
    lab.install("wrong")
    monkeypatch.chdir(lab.path / "site")
    folder = lab.folder(images.plain() | {"bad.jpg": images.poisoned()})
    loser = "misbehaving:inverted_on_poison"
    words = ["run", str(folder), f"--output={lab.root}", f"--decoder={loser}", "--blocks=1"]
    app([*words, *["--all"] * every], standalone_mode=False)
    assert set(offered) == {"pillow", *[loser] * every}


def test_workers_shrink_to_the_limit_on_open_files(lab):
    sampled = sample_files(options_for(lab, path=lab.folder()), lab.root, 2**30)
    options = options_for(lab, batch_size=8)

    def most_workers(open_files):
        resources = Resources(tuple(range(32)), None, 2**40, None, open_files)
        preflight = Preflight(resources, 0.6, sampled.workload.size, "fork", {"torch"}, {})
        plan, warnings = Stages(options, preflight).loader(["pillow"], "0" * 64)
        return max(config.workers for config in configurations(plan.matrix)), warnings

    assert most_workers(2**16) == (32, [])
    count, [warning] = most_workers(256)
    assert (2 <= count < 32, "ulimit -n" in warning.advice) == (True, True)


def test_of_many_ties_only_the_fastest_go_on_and_the_answer_names_the_rest(lab, monkeypatch):
    names = ["pillow", "simplejpeg", "opencv", "imageio"]  # with one block, all tie
    monkeypatch.setattr("imread_benchmark.jobs.candidates.decoder_names", lambda: names)
    monkeypatch.setattr("imread_benchmark.decode.job.MOST_CONTENDERS", 1)
    options = options_for(lab, path=lab.folder(), workers=[0])
    answer = run_job(options, Progress(), lambda _: None)
    [rival] = {row.cell.config.decoder for row in answer.rows if row.cell.config.workers == 0} - {
        "pillow"
    }
    assert {rival, *answer.unmeasured_ties} == set(names[1:])
    assert "perhaps as good" in answer_record(answer)["recommendation"]["summary"]


def test_one_block_gives_the_terminal_the_json_and_the_page_one_answer(lab):
    flags = (
        lab.folder(),
        "--decode-only",
        "--blocks=1",
        "--decoder=simplejpeg",
        "--decoder=opencv",
    )
    answer = run(lab, *flags).json
    printed = " ".join(lab.cli("run", *flags, "--verbose", "--output", lab.root).stdout.split())
    page = html.unescape(re.sub(r"\s*<[^>]+>\s*", " ", Path(answer["report"]).read_text()))
    headline = (
        f"No verdict from one block; the cautious choice is {answer['recommendation']['decoder']}"
    )
    for text in (printed, " ".join(page.split())):
        assert f"{headline} {answer['recommendation']['summary']}" in text
    rows = {row["decoder"]: row for row in answer["results"]}
    assert rows["pillow"]["native_codec"] == f"libjpeg-turbo {features.version('libjpeg_turbo')}"
    assert (rows["pillow"]["decoder_threads"], rows["opencv"]["decoder_threads"]) == (
        None,
        cv2.getNumThreads(),
    )
    assert f"opencv: {rows['opencv']['native_codec']}" in printed
    assert f"opencv: {cv2.getNumThreads()}" in printed


@pytest.mark.parametrize(
    ("name", "readers"), [("webp", {"pillow", "opencv"}), ("jxl", {"imagecodecs"})]
)
def test_other_formats_are_measured_with_the_decoders_that_read_them(lab, name, readers):
    folder = lab.folder({f"a.{name}": specimens.plain()[name]})
    flags = [f"--decoder={each}" for each in (*readers, "simplejpeg")]
    output = run(lab, folder, *flags, "--decode-only", "--blocks=2")
    assert measured(output, "decode-memory") == readers
    assert (output.json["excluded"], output.json["results"][0]["native_codec"]) == ([], None)
    exec(output.json["recommendation"]["python"], scope := {})
    assert np.array_equal(scope["load_image"](folder / f"a.{name}"), specimens.RGB)
    (folder / "bad.webp").write_bytes(b"RIFF")
    with pytest.raises(ValueError, match=r"bad\.webp: "):
        scope["load_image"](folder / "bad.webp")


def test_the_printed_code_gives_a_decoder_only_the_format_that_it_was_audited_on(lab):
    lab.plan(["opencv"])
    [config] = read_plan(lab.path / "plan.yaml").configurations
    recipes = (load_adapter(name).decoder.recipe() for name in ("opencv", "pillow"))
    exec(python_for(config, *recipes, only_jpeg=True), scope := {})
    data, expected = specimens.lossless()["white-15.ppm"]  # OpenCV would give it nearly black
    assert np.array_equal(scope["load_image"](lab.folder({"a.jpg": data}) / "a.jpg"), expected)
