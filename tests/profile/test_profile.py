"""`profile` on real scripts: the wait, the stages, and which loader it takes."""

import sys

import pytest

from tests.lab import PROJECT, wait_until
from tests.profile.scripts import classes, faults, profile, shares, write


def test_the_example_is_profiled_by_name_on_one_screen(lab):
    """Under `env` it is a new interpreter, which imports torch after our hook."""
    command = ("env", sys.executable, PROJECT / "examples/train.py", classes(lab), "-b", "4")
    output = lab.cli("profile", "--no-search", "--", *command)
    assert "will really run for some steps" in output.stderr
    assert len(output.stdout.splitlines()) <= 30
    for said in ("decoding", "RandomResizedCrop", "ToTensor", "collating", "2 workers"):
        assert said in output.stdout
    assert "epoch 0" not in (lab.path / "imread-results/profile-log.txt").read_text()
    wait_until(lambda: not lab.survivors(), 10)


def test_planted_costs_are_found_by_name_and_by_line(lab):
    write(
        lab,
        """
        class Compose:
            def __init__(self, transforms):
                self.transforms = transforms

            def __call__(self, x):
                for transform in self.transforms:
                    x = transform(x)
                return x

        class Slow:
            def __call__(self, x):
                return time.sleep(0.04) or x

        def quick(x):
            return time.sleep(0.02) or x

        class Images(Plain):
            transform = Compose([Slow(), quick, lambda x: x])

            def __getitem__(self, index):
                time.sleep(0.02)  # the Dataset's own
                for _ in range(2000):  # its jump back belongs to no line
                    if index is None:
                        index = 0
                return self.transform(torch.zeros(3))

        def collate(samples):
            return time.sleep(0.02) or torch.stack(samples)

        loader = DataLoader(Images(), 1, shuffle=True, collate_fn=collate)
        """,
    )
    output = profile(lab)
    planted = {"Slow": 0.4, "quick": 0.2, "other code": 0.2, "collating": 0.2}
    assert {name: shares(output)[name] for name in planted} == pytest.approx(planted, abs=0.05)
    [line] = [each for each in output.json["lines"] if "the Dataset's own" in each["line"]]
    assert line["share"] == pytest.approx(0.2, abs=0.05)
    diagnosis = output.json["diagnosis"]
    assert (diagnosis["bottleneck"], diagnosis["simulated"], faults(output)) == (True, False, [])
    assert not [*lab.path.rglob("epoch-ended"), *lab.path.rglob("finally-ran")]


@pytest.mark.hurried
def test_the_loader_that_trains_is_taken_though_others_come_first(lab):
    write(
        lab,
        """
        for batch in DataLoader(range(9), 2, shuffle=True):  # for a mean, say
            pass
        validation = DataLoader(Plain(), 1000)
        with torch.no_grad():
            list(validation)
        loader = DataLoader(Plain(), 4, num_workers=1, persistent_workers=True)
        batches = iter(loader)
        while True:
            step(next(batches))
            time.sleep(0.15)
        """,
        loop="",
    )
    answer = profile(lab).json
    assert (answer["loader"], [one["trains"] for one in answer["loaders"]]) == (
        3,
        [False, False, True],
    )
    assert (answer["diagnosis"]["bottleneck"], answer["diagnosis"]["simulated"]) == (False, False)
    assert answer["diagnosis"]["compute_seconds"] >= 0.15


@pytest.mark.hurried
def test_a_loader_that_comes_after_training_is_profiled_without_waiting_for_it(lab):
    write(lab, "loader, other = DataLoader(Plain(), 8), DataLoader(range(50), 5)\n")
    answer = profile(lab, "--loader=2", "--step-ms=50").json
    assert (answer["loader"], answer["diagnosis"]["compute_seconds"] >= 0.05) == (2, True)
    assert answer["diagnosis"]["summary"].startswith("Simulated: ")
    assert "it made 1: Plain, batches of 8" in profile(lab, "--loader=3", status=2).stderr
    assert not [*lab.path.rglob("epoch-ended")]


@pytest.mark.hurried
def test_a_short_epoch_starts_again_unseen_by_a_script_that_counts_its_batches(lab):
    loop = """
    for number, batch in enumerate(loader):
        time.sleep(0.05)
        if number == length - 1:
            open("epoch-ended", "w").close()
    open("epoch-ended", "w").close()
    """
    write(lab, "loader = DataLoader(Plain(), 1000, shuffle=True)\nlength = len(loader)", loop)
    (script := lab.path / "train.py").write_text(script.read_text().replace(".backward()", ""))
    diagnosis = profile(lab).json["diagnosis"]
    assert (diagnosis["simulated"], diagnosis["steps"] > 4) == (False, True)
    assert not [*lab.path.rglob("epoch-ended")]


@pytest.mark.hurried
def test_a_subclass_that_repeats_its_sampler_for_ever_is_profiled_and_has_a_page(lab):
    write(
        lab,
        """
        class Repeating:
            def __init__(self, sampler):
                self.sampler = sampler

            def __iter__(self):
                while True:
                    yield from self.sampler

        class Infinite(DataLoader):
            def __len__(self):
                return len(self.batch_sampler.sampler)

            def __iter__(self):
                return (next(self.batches) for _ in range(len(self)))

        loader = Infinite(type("<b>", (Plain,), {})(), 400, shuffle=True)
        vars(loader)["batch_sampler"] = Repeating(loader.batch_sampler)
        loader.batches = loader._get_iterator()
        """,
    )
    answer = profile(lab).json
    assert answer["loaders"] == [
        {"dataset": "<b>", "batch_size": 400, "workers": 0, "trains": True}
    ]
    assert not [*lab.path.rglob("epoch-ended")]
    page = (report := lab.path / answer["report"]).read_text()
    assert ("&lt;b&gt;, batches of 400" in page, "<b>" in page) == (True, False)
    lab.cli("report", report.parent)
    assert report.read_text() == page


@pytest.mark.hurried
def test_the_waits_for_two_loaders_of_one_step_add_up_and_the_slower_is_profiled(lab):
    body = """
    class Slow(Plain):
        def __getitem__(self, index):
            return time.sleep(0.1) or index

    loader = zip(DataLoader(Slow(), shuffle=True), DataLoader(Plain(), shuffle=True))
    """
    write(lab, body, "for batch in loader:\n    step(batch); time.sleep(0.02)\n")
    answer = profile(lab).json
    assert (answer["loader"], answer["diagnosis"]["td_seconds"] >= 0.1) == (1, True)


@pytest.mark.hurried
def test_a_thread_that_prefetches_is_not_taken_for_the_training_loop(lab):
    body = """
    import queue, threading
    batches, source = queue.Queue(2), DataLoader(Plain(), 100, shuffle=True)
    threading.Thread(target=lambda: list(map(batches.put, source)), daemon=True).start()
    loader = iter(batches.get, None)
    """
    write(lab, body)
    answer = profile(lab).json
    assert (answer["diagnosis"], answer["sample_count"] > 0) == (None, True)


@pytest.mark.hurried
def test_under_torchrun_the_first_rank_is_profiled_and_no_rank_is_left(lab):
    write(
        lab,
        """
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
        loader = DataLoader(Plain(), 4, sampler=DistributedSampler(Plain()))
        """,
    )
    launch = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
    output = profile(lab, command=(sys.executable, *launch, "--nproc-per-node=2", "train.py"))
    assert (output.json["ranks"], faults(output)) == (2, ["same-order"])
    wait_until(lambda: not lab.survivors(), 10)
    assert not [*lab.path.rglob("finally-ran")]
