import shutil

import pytest

from imread_benchmark.core.errors import InputError
from imread_benchmark.paper.spec import read_spec
from tests.lab import PROJECT
from tests.paper.desk import BOTH, LOADER, rate

CLAIMS = ("decoder-capacity", "loader-supply", "storage-supply", "training")
SUPPORTS = {"decode-memory": "decoder-capacity", "loader-supply": "loader-supply"}


def test_a_claim_is_accepted_only_on_its_own_protocol(desk):
    desk.measure()
    for protocol, supported in SUPPORTS.items():
        for claim in CLAIMS:
            spec = {"claim_scope": claim, "filters": {"config.protocol_id": protocol}}
            if claim == supported:
                assert desk.generate(**spec).json("provenance.json")["claim_scope"] == claim
            else:
                assert f"the claim '{claim}' is refused" in desk.refusal(**spec)
    for claim in (*CLAIMS, [*BOTH, "training"]):
        assert "is refused: the selection has" in desk.refusal(claim_scope=claim)
    desk.spec(claim_scope="training")
    assert "spec.yaml:1: the claim 'training'" in desk.publish(status=2).stderr
    assert not (desk.lab.path / "out").exists()


@pytest.mark.parametrize(
    ("filters", "said"),
    [
        (
            {"config.protocl_id": "x"},
            "unknown field 'config.protocl_id'\n  did you mean 'config.pro",
        ),
        ({"decoder": "pillow"}, "did you mean 'config.decoder'"),
        ({"block": 0}, "unknown field 'block'"),
        ({"config.decoder": "turbojpeg"}, "the selection is empty: no run in"),
        ({"config.decoder": ["pillow", "opncv"]}, "has the config.decoder 'opncv'"),
        ({"config.decoder": "pillow", "config.threads": 1}, "the selection is empty"),
        ({"config.decoder": "opencv"}, "the baseline, pillow with default threads, is not in"),
        ({"config.decoder": []}, "needs a value"),
    ],
)
def test_a_bad_filter_is_named(desk, filters, said):
    desk.measure()
    assert said in desk.refusal(claim_scope=BOTH, filters=filters)


def test_two_campaigns_in_one_cell_are_refused_with_the_filter_that_parts_them(desk):
    desk.measure()
    desk.measure(items=lambda _: 3, label="b" * 32)
    error = desk.refusal()
    assert "unlike evidence in one cell" in error
    assert "support_set_id (" in error
    assert 'label: "bbbbbbbbbbbb"' in error
    files = desk.generate(claim_scope=BOTH, filters={"label": "bbbbbbbbbbbb"})
    assert {row["files"] for row in files.rows("appendix")} == {"3"}


def test_missing_blocks_are_refused_or_else_shown_in_every_table(desk):
    holes = {("simplejpeg", 8, 1), *(("opencv", 8, block) for block in range(3))}
    desk.measure(lambda c, b: (c.decoder, c.workers, b) not in holes and rate(c, b))
    error = desk.refusal()
    assert "missing blocks, 7 planned runs" in error
    assert "simplejpeg, 8 workers, batch 1, array on main and" in error
    assert desk.generate(claim_scope=BOTH, filters={"config.workers": ["none", 2]})
    outputs = ["main", "appendix", "agreement"]
    files = desk.generate(claim_scope=BOTH, accept_missing_blocks=True, outputs=outputs)
    for name in outputs:
        assert r"\[2 of 3 blocks\]" in files.text(f"table-{name}.md")
        assert "{[}2 of 3 blocks{]}" in files.text(f"table-{name}.tex")
    assert r"| opencv | missing \[0 of 3 blocks\] |" in files.text("table-main.md")
    found = files.rows("main", workers=8)
    assert [(row["decoder"], row["blocks"], bool(row["ratio"])) for row in found] == [
        ("opencv", "0", False),
        ("opencv", "0", False),
        ("pillow", "3", True),
        ("simplejpeg", "2", True),
    ]


def test_a_deleted_bundle_or_record_cannot_hide_a_block(desk):
    desk.measure()
    shutil.rmtree(next(desk.lab.root.glob("runs/*")))
    assert "missing blocks, 1 planned run" in desk.refusal(claim_scope=BOTH)
    shutil.rmtree(desk.lab.root / "campaigns")
    assert "no campaign record lists" in desk.refusal(claim_scope=BOTH, accept_missing_blocks=True)


def test_an_output_that_the_selection_cannot_give_is_refused(desk):
    desk.measure()
    assert "agreement needs both" in desk.refusal(**LOADER, outputs="agreement")
    assert "no run with 4 workers" in desk.refusal(**LOADER, workers=4)
    assert "not of a controlled package" in desk.refusal(**LOADER, outputs="ablation")


def test_a_spec_may_be_typed_in_several_ways(desk):
    desk.measure()
    clean = desk.generate(**LOADER | {"filters": LOADER["filters"] | {"config.workers": [2, 8]}})
    loose = {"config": {"workers": ["8", 2, 2], "protocol_id": ["loader-supply"]}}
    assert clean == desk.generate(
        schema_version=2.0,
        claim_scope=["Loader-Supply"],
        filters=loose,
        formats=["TeX", "md", "csv"],
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ("statistic: images_per_second", "missing key 'claim_scope'"),
        ("claim_scope: loader_supply", "did you mean 'loader-supply'"),
        ("claim_scope: training\noutput: main", ":2: unknown key 'output'"),
        ("claim_scope: training\npractical_margin_percent: 5%", "'5%' is not valid"),
        ("claim_scope: training\nfilters: [a]", "filters must hold"),
        ("matrix: {}", "a plan, not a publication spec"),
    ],
)
def test_a_mistake_in_a_spec_is_named(tmp_path, text, said):
    (tmp_path / "spec.yaml").write_text(text)
    with pytest.raises(InputError) as caught:
        read_spec(tmp_path / "spec.yaml")
    assert said in str(caught.value)


def test_every_example_spec_loads():
    paths = list(PROJECT.glob("examples/publication*.yaml"))
    assert len(paths) >= 3
    assert all(read_spec(path).claims for path in paths)


def test_a_machine_filter_cannot_hide_a_platform_that_left_no_bundle(desk):
    desk.measure(machine="a")
    desk.measure(lambda *_: None, machine="b")
    filters = {"platform.architecture": "x86_64"}
    assert "missing blocks, 48 planned runs" in desk.refusal(claim_scope=BOTH, filters=filters)


def test_a_claim_needs_bundles_and_not_just_a_plan(desk):
    desk.measure(lambda config, block: config.workers is None and rate(config, block))
    assert "'loader-supply' is refused" in desk.refusal(
        claim_scope=BOTH, accept_missing_blocks=True
    )
