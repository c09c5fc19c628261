import pytest

from imread_benchmark.worker.serve import is_out_of_memory
from tests import images

POISONED = images.plain(3) | {"bad one.jpg": images.poisoned()}


def item_counts(lab):
    return {b["run"]["config"]["decoder"]: b["run"]["item_count"] for b in lab.bundles()}


def test_a_broken_adapter_stops_a_plan_before_timing_though_the_images_are_grey(lab):
    faults = {
        "bgr": "returns BGR, not RGB",
        "rotating": "rotates by the EXIF orientation",
        "caching": "returns a cached array",
        "reusing": "returns a cached array",
        "copying_cache": "answers from a cache",
        "lazy": "returned JpegImageFile, not a NumPy array",
        "planar": "returned an array that is not in C order",
        "absent": "cannot be imported: ModuleNotFoundError",
    }
    lab.install(*faults)
    lab.plan(["pillow", *faults], {"grey.jpg": images.encode(images.picture().convert("L"))})
    error = lab.campaign(status=1).stderr
    for name, said in faults.items():
        assert f"error: plan.yaml: {name} {said}" in error
    assert {attempt["subject"].split()[0] for attempt in lab.attempts()} == {"audit"}


def test_bad_files_are_named_with_who_refuses_them_and_the_rest_is_measured(lab):
    bad = {
        "empty.jpg": b"",
        "empty too.jpg": b"",
        "cut.jpg": images.jpeg()[:800],
        "page.jpg": b"<html>404</html>",
    }
    lab.plan(["pillow", "simplejpeg"], images.plain() | bad | {"png.jpg": images.png()})
    expected = {(name, decoder) for name in bad for decoder in ("pillow", "simplejpeg")}
    assert set(lab.campaign().excluded) == expected | {("png.jpg", "simplejpeg")}
    assert item_counts(lab) == {"pillow": 4, "simplejpeg": 4}


def test_awkward_files_are_decoded_to_the_contract_or_excluded_with_the_reason(lab):
    lab.plan(["pillow", "opencv", "simplejpeg", "skimage"], images.awkward())
    excluded = lab.campaign().excluded
    assert set(excluded) == {("cmyk.jpg", "skimage"), ("ycck.jpg", "skimage")}
    assert "8-bit RGB" in excluded["cmyk.jpg", "skimage"]["reason"]
    assert set(item_counts(lab).values()) == {len(images.awkward()) - 2}


def test_wrong_pixels_without_an_error_are_caught_and_named(lab):
    lab.install("wrong")
    lab.plan(["pillow", "wrong"], POISONED)
    assert lab.campaign().excluded["bad one.jpg", "wrong"]["kind"] == "wrong-pixels"
    assert item_counts(lab) == {"pillow": 3, "wrong": 3}


def test_a_file_that_only_the_reference_refuses_is_not_the_fault_of_the_others(lab):
    lab.install("lenient")
    lab.plan(["lenient"], images.plain() | {"no end.jpg": images.jpeg()[:-40]})
    excluded = lab.campaign().excluded
    assert set(excluded) == {("no end.jpg", "pillow")}
    assert "read by lenient" in excluded["no end.jpg", "pillow"]["reason"]


def test_a_decoder_that_refuses_most_files_stops_a_plan(lab):
    lab.plan(
        ["pillow", "simplejpeg"],
        {"a.jpg": images.jpeg(), "b.png": images.png(1), "c.png": images.png(2)},
    )
    assert "simplejpeg cannot read 2 of 3 files" in lab.campaign(status=1).stderr
    assert not lab.bundles()


def test_operational_sets_are_each_decoders_own_and_are_not_compared(lab):
    lab.install("picky")
    policy = {"support_policy": "operational", "schedule": "turns"}
    lab.plan(["pillow", "picky", "simplejpeg"], POISONED, measurement=policy)
    assert "other-support-set" in lab.campaign().warnings
    assert item_counts(lab) == {"pillow": 4, "simplejpeg": 4, "picky": 3}
    [campaign] = lab.cli("campaign", "status", lab.root, "--json").json["campaigns"]
    without_ratio = [r["decoder"] for r in campaign["results"] if r["ratio_to_baseline"] is None]
    assert without_ratio == ["picky"]


def test_a_plan_may_name_a_pinned_set_that_all_its_decoders_read(lab):
    lab.install("picky")
    sets = {}
    for decoder in ("picky", "pillow"):
        lab.plan([decoder], POISONED)
        lab.campaign()
        sets |= {b["run"]["item_count"]: b["run"]["support_set_id"] for b in lab.bundles()}
    lab.plan(["simplejpeg"], POISONED, measurement={"support_set_id": sets[3]})
    lab.campaign()
    assert item_counts(lab)["simplejpeg"] == 3
    lab.plan(["picky"], POISONED, measurement={"support_set_id": sets[4]})
    assert "picky fails on bad one.jpg" in lab.campaign(status=1).stderr
    lab.plan(["picky"], POISONED, measurement={"support_set_id": "f" * 64})
    assert "is not here" in lab.campaign(status=2).stderr


def test_a_giant_header_is_refused_before_any_decoder_sees_it(lab):
    lab.install("crashing")
    giant = images.claiming(65500, 65500) + b"POISON"
    bitmap = bytearray(images.encode(images.picture(), "BMP"))
    bitmap[18:26] = (65500).to_bytes(4, "little") * 2
    files = {"giant.jpg": giant, "bitmap.jpg": bytes(bitmap) + b"POISON"}
    lab.plan(["crashing"], images.plain() | files)
    excluded = lab.campaign().excluded
    assert set(excluded) == {("giant.jpg", None), ("bitmap.jpg", None)}
    assert "65500x65500, over the limit of 178,956,970" in excluded["giant.jpg", None]["reason"]


@pytest.mark.parametrize("name", ["exhausting", "killed"])
def test_running_out_of_memory_is_never_an_unsupported_image(lab, name):
    lab.install(name)
    lab.plan([name], POISONED)
    assert f"{name} ran out of memory on bad one.jpg" in lab.campaign(status=1).stderr
    assert not lab.bundles()


@pytest.mark.parametrize(
    ("said", "exhausted"),
    [
        ("Insufficient memory (case 4)", True),
        ("tjDecompress2(): Memory allocation failure", True),
        ("DefaultCPUAllocator: can't allocate memory", True),
        ("std::bad_alloc", True),
        ("Premature end of JPEG file", False),
    ],
)
def test_a_native_librarys_words_for_it_are_known(said, exhausted):
    assert is_out_of_memory(RuntimeError(said)) == exhausted


@pytest.mark.parametrize(("name", "said"), [("crashing", "SIGSEGV"), ("hanging", "hung for 6 s")])
def test_a_crash_or_hang_names_the_image_and_the_log_and_the_rest_goes_on(lab, name, said):
    lab.install(name)
    files = {"bad one.jpg": images.poisoned()} | images.plain(3)
    lab.plan(["pillow", name], files, execution={"run_timeout_seconds": 6})
    output = lab.campaign(status=1)
    reason = output.excluded["bad one.jpg", name]["reason"]
    assert said in reason
    assert (lab.path / reason.partition("log: ")[2]).is_file()
    assert item_counts(lab) == {"pillow": 3, name: 3}
    assert not lab.survivors()


def test_a_decoder_that_always_crashes_fails_its_own_runs_only(lab):
    names = ("always_crashing", "crashing_import")
    lab.install(*names)
    lab.plan(["pillow", *names])
    output = lab.campaign(status=1)
    assert output.counts == (1, 0, 2)
    crashed = [each["decoder"] for each in output.json["failures"] if "SIGSEGV" in each["cause"]]
    assert sorted(crashed) == sorted(names)


def test_an_audit_is_reused_unless_it_is_damaged(finished):
    def audits():
        return sum(attempt["subject"].startswith("audit") for attempt in finished.attempts())

    finished.campaign()
    assert audits() == 2
    path = next(finished.root.glob("support/audits/*.json"))
    path.write_text(path.read_text().replace('"ok"', '"refused"', 1))
    assert (finished.campaign().counts, audits()) == ((0, 4, 0), 3)
