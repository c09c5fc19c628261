"""The folders in which libraries keep downloads and compiled code."""

import os

_VARIABLES = (
    *("XDG_CACHE_HOME", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME"),
    *("TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"),
    *("NUMBA_CACHE_DIR", "CUPY_CACHE_DIR", "CCACHE_DIR", "PYTHONPYCACHEPREFIX"),
)
_IN_HOME = (".cache", ".triton", ".nv", ".cupy", ".ccache")


def cache_folders() -> list[str]:
    """By this process's variables, which a launcher or the script itself may have set."""
    named = [os.environ.get(variable) for variable in _VARIABLES]
    folders = [*filter(None, named), *(f"~/{name}" for name in _IN_HOME)]
    return [os.path.abspath(os.path.expanduser(folder)) for folder in folders]
