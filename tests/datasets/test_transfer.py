import json
from pathlib import Path

import pytest

from imread_benchmark.datasets.package import PackageContents, PackageDescriptor


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def publish(lab, *flags, **options):
    return lab.cli("dataset", "publish", lab.package().path, "--store=store", *flags, **options)


def materialize(lab, key, **options):
    flags = (f"--store={(lab.path / 'store').as_uri()}", "--cache-root=fetched")
    return lab.cli("dataset", "materialize", key, *flags, **options)


def test_a_package_comes_back_byte_for_byte_and_a_damaged_copy_is_fetched_again(lab):
    package, key = lab.package(), publish(lab).json["remote_descriptor"]
    assert key == f"datasets/{package.descriptor.package_id}/package.json"
    assert publish(lab).json["remote_descriptor"] == key
    first = materialize(lab, key).json
    fetched = Path(first["descriptor"]).parent
    assert contents(fetched) == contents(package.path.parent)
    assert (first["cache_hit"], materialize(lab, key).json["cache_hit"]) == (False, True)
    (fetched / "items.tar").write_bytes(b"damaged")
    assert materialize(lab, key).json == first
    assert contents(fetched) == contents(package.path.parent)


def test_other_bytes_under_a_key_are_a_conflict_and_are_never_fetched(lab):
    key = publish(lab, "--prefix=team/sets/").json["remote_descriptor"]
    tar = (lab.path / "store" / key).with_name("items.tar")
    tar.write_bytes(b"other")
    assert "already holds other bytes" in publish(lab, "--prefix=team/sets", status=1).stderr
    assert tar.read_bytes() == b"other"
    assert "items.tar: corrupt" in materialize(lab, key, status=1).stderr
    assert not contents(lab.path / "fetched")


def test_a_corrupt_package_is_not_published(lab):
    path = lab.package().path
    path.with_name("items.tar").write_bytes(b"damaged")
    assert "corrupt" in lab.cli("dataset", "publish", path, "--store=store", status=2).stderr
    assert not (lab.path / "store").exists()


@pytest.mark.parametrize(
    ("key", "said"),
    [("../data/package.json", "cannot be a key"), ("datasets/x/package.json", "no such object")],
)
def test_a_bad_key_is_refused(lab, key, said):
    publish(lab)
    assert said in materialize(lab, key, status=2).stderr


def test_a_descriptor_cannot_name_a_file_outside_its_package(lab):
    fields = json.loads(lab.package().path.read_text())
    fields["files"] = {"../../../escaped": "0" * 64}
    fields["package_id"] = PackageContents(**fields).identify()
    PackageDescriptor(**fields).write(lab.path / "store/p/package.json")
    assert "cannot be a file of a package" in materialize(lab, "p/package.json", status=2).stderr
