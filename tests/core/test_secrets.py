import shlex

import pytest

from imread_benchmark.core.secrets import masked, masked_command
from imread_benchmark.evidence.job import JobNote


@pytest.mark.parametrize(
    "command",
    [
        "train --hub-token @ --lr 1",
        "train --hub_token=@ --password @ --api-key @ --db.pass @",
        "env HF_TOKEN=@ AWS_SECRET_ACCESS_KEY=@ train +wandb.api_key=@",
        "sh -c 'WANDB_API_KEY=@ train --token \"@\" --lr 1'",
        """train --config '{"client_secret": "@", "lr": 1}'""",
        "train 'pipe:curl -H \"Authorization: Bearer @\" https://example.invalid/0.tar'",
        "train 'https://example.invalid/a.tar?X-Amz-Signature=@&part=1&sig=@'",
    ],
)
def test_a_secret_is_masked_by_its_name_and_the_rest_stays(command):
    words = shlex.split(command)
    given = [word.replace("@", "open-sesame") for word in words]
    assert masked_command(given) == [word.replace("@", "***") for word in words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("postgres://me:p@ss@example.invalid/db", "postgres://me:***@example.invalid/db"),
        (f"https://{'a1' * 10}@example.invalid/a.git", "https://***@example.invalid/a.git"),
        (f"login hf_{'aB' * 17}", "login ***"),
        (f"--key {'a1' * 20}", "--key ***"),
        ("--login only-my-variable-tells", "--login ***"),
    ],
)
def test_a_secret_is_masked_by_its_form_or_its_variable(monkeypatch, text, expected):
    monkeypatch.setenv("SOME_TOKEN", "only-my-variable-tells")
    assert masked(text) == expected
    assert masked_command(text.split()) == expected.split()


def test_ordinary_options_stay():
    command = (
        "train --tokenizer bert --max-tokens 512 --image-key jpg --use-auth-token --lr 1 "
        f"--cls-token true --revision {'a1' * 20} --author me --bypass yes gs://bucket/a@b"
    )
    assert masked_command(command.split()) == command.split()
    assert masked(command) == command


def test_a_note_that_was_stored_with_its_secret_is_read_without():
    stored = '{"command": ["run", "--token", "x"], "warnings": [], "unreadable": []}'
    assert JobNote.model_validate_json(stored).command == ["run", "--token", "***"]


def test_an_error_does_not_repeat_a_urls_password(lab):
    error = lab.cli(
        "artifacts", "pull", "s3://me:sesame@bucket", "--output-root=a", status=2
    ).stderr
    assert "s3://me:***@bucket" in error
