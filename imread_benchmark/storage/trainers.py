"""The super-resolution trainers whose options files are read, and the layouts that each reads."""

from collections.abc import Sequence

from imread_benchmark.jobs.crop_sample import Roots
from imread_benchmark.layouts.container import BASICSR, TRAINNER, Container
from imread_benchmark.layouts.containers.files import FILES

REAL_ESRGAN, REDUX, NEOSR = "Real-ESRGAN", "traiNNer-redux", "neosr"


def can_read(trainer: str, container: Container, roots: Sequence[Roots]) -> bool:
    if container.is_lmdb and roots[1:]:  # none takes a list of LMDBs
        return False
    if trainer == REDUX:  # it opens each image by its path, whatever `io_backend` says
        return container == FILES
    if trainer == TRAINNER and container.is_lmdb and not roots[0].lr:  # it opens both roots
        return False
    return (TRAINNER if trainer == TRAINNER else BASICSR) in container.trainers
