"""The command on a job's page asks for what the user asked for."""

from dataclasses import fields, replace

import pytest

from imread_benchmark.cli.app import app

SHARED = "/ --sample=3 --blocks=2 --seed=0 --worker-python=/ --batch-size=2 --crop=8 --workers=0"
SHARED += " --split=train --field=jpg"
PAIRS = "--paired-with=/ --lr-name={}x2 --scale=2 --resized"
CALLS = {
    "decode.job.run_job": f"run {SHARED} --decoder=a --environment=b=/ --decode-only --all",
    "storage.job.compare_storage": (
        f"storage compare {SHARED} {PAIRS} --options=/ --cache=cold --disk=/ --layout=npy"
    ),
    "profile.train.job.compare_training": (
        f"train compare {SHARED} {PAIRS} --model=m --device=cpu --step-ms=1.5 --resize=0 "
        "--present-decoder=a --present-workers=0 --accept-other-pixels --cache-gb=1"
    ),
}


class ParsedError(Exception):
    """Carries the options out, in place of running the job."""


@pytest.mark.parametrize("function", CALLS)
def test_the_command_that_measures_again_keeps_every_flag(function, monkeypatch):
    def stop(options, *_):
        raise ParsedError(options)

    def parse(words):
        with pytest.raises(ParsedError) as caught:
            app(words, standalone_mode=False)
        return caught.value.args[0]

    monkeypatch.setattr(f"imread_benchmark.{function}", stop)
    given = parse([*CALLS[function].split(), "--output=out"])
    unset = [
        f.name for f in fields(given) if repr(getattr(given, f.name)) in ("None", "False", "[]")
    ]
    assert unset == ["fresh"]
    assert parse(given.command[1:]) == replace(given, output=None, fresh=True)
