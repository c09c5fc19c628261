"""Shards and Parquet files, written with tarfile and pyarrow as the usual libraries write them."""

import io
import json
import tarfile
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

from imread_benchmark.core.progress import Progress
from imread_benchmark.datasets.open_path import open_source
from imread_benchmark.datasets.source import Subset

IMAGE = pa.struct([("bytes", pa.binary()), ("path", pa.string())])


def write_shard(path, samples):
    """`samples` maps each key to its fields."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz" if path.suffix == ".gz" else "w") as shard:
        for key, fields in samples.items():
            for field, value in fields.items():
                data = value if isinstance(value, bytes) else str(value).encode()
                member = tarfile.TarInfo(f"{key}.{field}")
                member.size, member.mtime = len(data), 0.5  # a fraction needs a PAX header
                shard.addfile(member, io.BytesIO(data))
    return path


def write_parquet(path, labels=None, names=None, group_rows=None, **images):
    """Each keyword is a column of (bytes, path)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    columns = {name: pa.array(values, IMAGE) for name, values in images.items()}
    features = {name: {"_type": "Image"} for name in images}
    if labels is not None:
        columns["label"] = pa.array(labels)
    if names:
        features["label"] = {"_type": "ClassLabel", "names": names}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), path, row_group_size=group_rows)
    return path


def items(path, **subset):
    with open_source(path, subset=Subset(**subset)) as source:
        return [(item.name, item.label, item.data) for item in source.read_all(Progress())]


def load_dataset(scratch, *arguments, **settings):
    """The real library's, offline."""
    import datasets

    with mock.patch.multiple(
        datasets.config, HF_HUB_OFFLINE=True, HF_DATASETS_CACHE=scratch / "hf"
    ):
        return datasets.load_dataset(*arguments, split="train", **settings)


def tree(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
