import csv
import shutil
import signal

import pytest

from tests import images, specimens
from tests.lab import wait_until


def check(lab, path, *decoders, flags=("--json",), **options):
    named = [f"--decoder={name}" for name in decoders]
    return lab.cli("dataset", "check", path, *named, "--csv=found.csv", *flags, **options)


def rows(lab, name="found.csv"):
    with open(lab.path / name, newline="") as file:
        return {(row["path"], row["decoder"], row["kind"]) for row in csv.DictReader(file)}


def test_a_sound_dataset_passes(lab):
    output = check(lab, lab.folder(), "simplejpeg", flags=())
    assert "Checked 4 files" in output.stdout
    assert "No file has a finding" in output.stdout
    assert rows(lab) == set()


def test_every_kind_of_fault_is_found_among_sound_files(lab):
    decoders = ("picky", "wrong", "crashing", "hanging", "exhausting", "lenient")
    lab.install(*decoders)
    bad = {
        "z/late.jpg": images.poisoned(),
        "cut.jpg": images.jpeg(50)[:-2],
        "huge.jpg": images.claiming(65500, 65500),
    }
    folder = lab.folder(images.plain(20) | bad)
    (folder / "gone.jpg").symlink_to("nowhere")
    output = check(lab, folder, *decoders, flags=("--json", "--timeout=3"), status=1).json
    assert rows(lab) == {
        ("z/late.jpg", "picky", "refused"),
        ("z/late.jpg", "wrong", "wrong-pixels"),
        ("z/late.jpg", "crashing", "crashed"),
        ("z/late.jpg", "hanging", "hung"),
        ("z/late.jpg", "exhausting", "crashed"),
        ("huge.jpg", "", "too-large"),
        ("gone.jpg", "", "unreadable"),
        *(("cut.jpg", name, "refused") for name in ("pillow", *decoders[:-1])),
    }
    assert (output["file_count"], output["faulty_file_count"]) == (24, 4)
    assert output["findings"][0]["reason"] == "died of SIGSEGV"
    counts = {each["decoder"]: (each["ok"], each["unverified"]) for each in output["decoders"]}
    assert (counts["pillow"], counts["crashing"], counts["lenient"]) == ((21, 0), (20, 0), (21, 1))
    assert not lab.survivors()


def test_unlike_an_audit_it_goes_on_after_many_crashes(lab):
    lab.install("crashing")
    files = {f"{n}.jpg": images.poisoned(n) if n % 2 else images.jpeg(n) for n in range(10)}
    check(lab, lab.package(files).path, "crashing", status=1)
    assert rows(lab) == {(f"{n}.jpg", "crashing", "crashed") for n in (1, 3, 5, 7, 9)}


def test_a_files_name_stays_text(lab):
    names = ["=1+1.jpg", 'a,"b"\n.jpg', "[bold]x.jpg"]
    archive = shutil.make_archive(lab.path / "t", "gztar", lab.folder(dict.fromkeys(names, b"")))
    assert "[bold]x.jpg" in check(lab, archive, "pillow", flags=(), status=1).stdout
    assert {path for path, _, _ in rows(lab)} == {"./=1+1.jpg", *names[1:]}


def test_a_named_decoder_must_work(lab):
    lab.install("absent")
    assert "pip install absent-lib" in check(lab, lab.folder(), "absent", status=2).stderr
    assert not list(lab.path.glob("*.csv"))


def test_an_interrupt_keeps_the_findings_so_far_under_another_name(lab):
    lab.install("hanging")
    lab.variables["HANG_FLAG"] = str(lab.path / "flag")
    folder = lab.folder({"a.jpg": b"", "b.jpg": images.poisoned()})
    with lab.start("dataset", "check", folder, "--decoder=hanging", "--csv=found.csv") as process:
        wait_until((lab.path / "flag").exists)
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 130
    assert ("a.jpg", "pillow", "refused") in rows(lab, "found.partial.csv")
    assert not (lab.path / "found.csv").exists()
    assert not lab.survivors()


def test_clean_files_of_every_format_pass_and_no_decoder_is_blamed_for_anothers(lab):
    files = {f"{name}.{name}": data for name, data in specimens.plain().items()}
    folder = lab.folder(files | {"mask.png": specimens.mask()})
    counts = {each.pop("decoder"): each for each in check(lab, folder).json["decoders"]}
    assert rows(lab) == set()
    assert (counts["simplejpeg"]["ok"], counts["simplejpeg"]["other_format"]) == (1, 9)
    assert (counts["pillow"]["ok"], counts["imagecodecs"]["ok"]) == (9, 9)


def test_a_jpeg_decoder_is_blamed_only_if_it_is_named_or_the_files_name_misleads(lab):
    lab.install("picky")
    folder = lab.folder({"honest.png": images.png(), "misnamed.jpg": images.png(1)})
    check(lab, folder, "simplejpeg", status=1)
    assert rows(lab) == {(name, "simplejpeg", "refused") for name in ("honest.png", "misnamed.jpg")}
    check(lab, folder, status=1)
    assert {path for path, _, _ in rows(lab)} == {"misnamed.jpg"}


@pytest.mark.parametrize("decoder", ["pillow", "opencv"])
def test_what_every_decoder_gets_wrong_without_an_error_is_found(lab, decoder):
    refused, lossless = specimens.refused(), specimens.lossless()
    names = ("half-grey.jpg", "stray-marker.jpg", "pages.tif", "rgb-and-2.tif", "cut-webp.webp")
    files = {name: refused[name][0] for name in names}
    files |= {name: lossless[name][0] for name in ("jpeg2000.tif", "planes.tif", "plain-webp.webp")}
    check(lab, lab.folder(files | images.plain(1)), decoder, status=1)
    expected = {
        *((name, "", "damaged") for name in names[:2]),
        *((name, "", "unsuitable") for name in names[2:4]),
        *(("cut-webp.webp", name, "refused") for name in ("pillow", decoder)),
        ("jpeg2000.tif", "pillow", "refused"),
        ("planes.tif", "pillow", "wrong-pixels"),
    }
    black = {("jpeg2000.tif", "opencv", "wrong-pixels")} if decoder == "opencv" else set()
    assert rows(lab) == expected | black


def test_a_valid_png_over_pillows_limit_is_called_that(lab):
    folder = lab.folder({"a.png": specimens.lossless()["large-text.png"][0]})
    output = check(lab, folder, "opencv", status=1).json
    [finding] = output["findings"]
    assert "is valid" in finding["reason"]
    assert "MAX_TEXT_CHUNK" in finding["reason"]
    assert [each["ok"] for each in output["decoders"]] == [0, 1]


def test_a_csv_of_the_users_is_not_replaced_and_one_of_ours_is(lab):
    (lab.path / "found.csv").write_text("path,label\n")
    assert "found.csv: was not written by" in check(lab, lab.folder(), "pillow", status=2).stderr
    (lab.path / "found.csv").unlink()
    for _ in range(2):
        check(lab, lab.path / "images", "pillow")
