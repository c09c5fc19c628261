"""TensorFlow, in eager mode. Its default DCT is the fast, inexact one."""

from imread_benchmark.decoders.contract import Contract, Decode, Decoder, Pixels
from imread_benchmark.decoders.native import bundled_codec
from imread_benchmark.decoders.recipe import recipe_of


def _open(threads: int | None) -> Decode:
    import numpy as np
    import tensorflow as tf

    # Both are fixed by the first operation. That would otherwise claim every GPU's memory.
    tf.config.set_visible_devices([], "GPU")
    if threads is not None:
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(threads)
    decode_jpeg = tf.io.decode_jpeg

    def decode(data: bytes) -> Pixels:
        # A read-only view of the finished tensor. numpy() would copy it.
        if data.startswith(b"\xff\xd8"):
            return np.asarray(decode_jpeg(data, channels=3, dct_method="INTEGER_ACCURATE"))
        return np.asarray(tf.io.decode_image(data, channels=3, expand_animations=False))

    return decode


def _read_threads() -> int:
    """0 means that TensorFlow chooses."""
    import tensorflow as tf

    return int(tf.config.threading.get_intra_op_parallelism_threads())


DECODER = Decoder(
    contract=Contract(
        name="tensorflow",
        distribution="tensorflow",
        module="tensorflow",
        formats=("jpeg", "png", "webp", "bmp", "gif", "jxl"),
        fork_safe=False,
        imports_framework=True,
        in_dataloader=False,
        install_help="it is best kept apart: `environment provision --group tensorflow`",
    ),
    open=_open,
    read_threads=_read_threads,
    native_codec=lambda: bundled_codec("tensorflow", "tensorflow/libtensorflow_cc.so*"),
    recipe=lambda: recipe_of(_open),
)
