"""The claim gate: what a body of evidence may be said to show."""

from collections.abc import Collection, Mapping

from imread_benchmark.core.errors import InputError
from imread_benchmark.core.text import plural
from imread_benchmark.plans.protocols.registry import PROTOCOLS

SCOPES = {
    "decoder-capacity": (
        "This is decoding alone, in one process, from bytes in memory. It is not supply or "
        "training time, and a DataLoader may rank the decoders otherwise."
    ),
    "loader-supply": (
        "This is supply, not training time: how fast a DataLoader delivers images from bytes in "
        "memory, with nothing else running. Disks, augmentation and the model are not in it, and "
        "training gains only if it now waits for data."
    ),
    "storage-supply": (
        "This is supply, not training time: how fast a DataLoader delivers crops from this disk, "
        "with nothing else running. Other augmentation and the model are not in it, and training "
        "gains only if it now waits for data."
    ),
    "script-supply": (
        "This is supply, not training time: how fast your own Dataset delivers batches, from the "
        "page cache, with nothing else running."
    ),
    "loader-sizing": (
        "This is a simulation, not training: a sleep stands in for each step. It takes no CPU, "
        "no transfer and no interpreter lock, which flatters every pipeline, and threads most."
    ),
    "training": (
        "This is training of this model on this device alone, in full flow and from the page "
        "cache. Other augmentation, validation, the disk and a second GPU are not in it."
    ),
}
"""What each claim leaves out, the nearest to training last."""


def claim_of(protocol_id: str) -> str | None:
    """None for a protocol of a later release."""
    protocol = PROTOCOLS.get(protocol_id)
    return protocol.claim if protocol else None


def check_claims(claims: Collection[str], bundle_counts: Mapping[str, int]) -> None:
    """Every selected bundle must support a stated claim, and every stated claim have bundles."""
    supported = {protocol_id: claim_of(protocol_id) for protocol_id in sorted(bundle_counts)}
    evidence = "; ".join(
        f"{plural(bundle_counts[protocol_id], 'bundle')} of {protocol_id}, which supports "
        + (f"only '{claim}'" if claim else "no claim that this release knows")
        for protocol_id, claim in supported.items()
    )
    for claim in claims:
        if not any(bundle_counts[key] for key, name in supported.items() if name == claim):
            message = f"the claim '{claim}' is refused: the selection has {evidence}"
            raise InputError(message, "claim what was measured, or select other bundles")
    if any(claim not in claims for claim in supported.values()):
        fitting = ", ".join(key for key, claim in supported.items() if claim in claims)
        message = f"the claim '{', '.join(claims)}' is refused: the selection has {evidence}"
        raise InputError(message, f"add the filter config.protocol_id: [{fitting}]")
