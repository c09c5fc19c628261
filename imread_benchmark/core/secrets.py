"""Hide what looks like a password or a token, in whatever we store or print."""

import os
import re
import sys
from collections.abc import Iterable
from itertools import pairwise

MASK = "***"
_NAME = (
    r"(?:token|secret|passw(?:or)?d|passphrase|[-_.]pass|credentials?|auth(?:orization)?|signature"
    r"|(?:api|access|secret|private|account|license|wandb|comet|auth)[-_.]?key(?:[-_]?id)?)"
)
_VALUE = r"""(?!(?:true|false|none|null)\b)(?:(?<=")[^"]+|(?<=')[^']+|[^\s"']+)"""
_LONG_KEY = r"""([-_.]key[= ]["']?)(?=[a-z]*\d)[a-z0-9]{20,}"""
_SECRETS = re.compile(
    "|".join(
        (
            r"(://[^/\s:@]*:)[^/\s]+(?=@)",  # a URL's password
            r"(https?://)[^/\s:@]{16,}(?=@)",  # or a token in its user's place
            rf"([?&](?:[\w-]*{_NAME}|sig|key)=)[^\s&\"']+",
            r"(\b(?:bearer|authorization: *basic) +)[\w.~+/=-]{8,}",
            rf"""({_NAME}(?:=|["'] *: *)["']?){_VALUE}""",
            rf"""((?<!\S)--?[\w.-]*{_NAME} +["']?)(?!-){_VALUE}""",
            _LONG_KEY,
            r"()\b(?:hf_|gh[pousr]_|github_pat_\w+_)[a-z0-9]{30,}",
            r"()\b(?:sk|glpat|xox[abp])-[\w-]{20,}|()\b(?-i:A[KS]IA[A-Z0-9]{16})\b",
        )
    ),
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(rf"[\w.+-]*{_NAME}", re.IGNORECASE)
_SHORTEST_SECRET = 8


def masked(text: str) -> str:
    """By its name, by its form, or because our own variables or arguments call it a secret."""
    assigned = (word.partition("=")[::2] for word in sys.argv)
    options = (pair for pair in pairwise(sys.argv) if _is_secret_option(*pair))
    for name, value in (*os.environ.items(), *assigned, *options):
        is_word = len(value) >= _SHORTEST_SECRET and not value.startswith("/")
        if is_word and value in text and _SECRET_NAME.fullmatch(name):
            text = text.replace(value, MASK)
    return _SECRETS.sub(lambda found: found[found.lastindex or 0] + MASK, text)


def masked_command(command: Iterable[str]) -> list[str]:
    pairs = pairwise(["", *command])
    return [MASK if _is_secret_option(before, word) else masked(word) for before, word in pairs]


def _is_secret_option(option: str, value: str) -> bool:
    is_value = not value.startswith("-") and value.lower() not in ("true", "false")
    is_named = _SECRET_NAME.fullmatch(option) or re.search(_LONG_KEY, f"{option} {value}", re.I)
    return is_value and option.startswith("-") and bool(is_named)
