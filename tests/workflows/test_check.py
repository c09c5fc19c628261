import csv
import shutil
import signal

from tests import images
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
