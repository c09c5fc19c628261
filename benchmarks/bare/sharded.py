"""Write or read shards and Parquet with the usual libraries, and nothing of ours.

`write FOLDER OUTPUT FILES EACH` repeats the folder's JPEGs. With no arguments, it reads the
bytes and labels of each folder that its input names, and prints the seconds, images and bytes.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import datasets
import webdataset

CLASSES = ["a", "b", "c"]


def write(folder, output, files, each):
    paths = sorted(p for p in Path(folder).rglob("*") if p.suffix.lower() in (".jpg", ".jpeg"))
    images, output = cycle([path.read_bytes() for path in paths]), Path(output)
    features = {"image": datasets.Image(), "label": datasets.ClassLabel(names=CLASSES)}
    (output / "shards").mkdir(parents=True)
    for number in range(int(files)):
        data = list(islice(images, int(each)))
        labels = [n % len(CLASSES) for n in range(len(data))]
        with webdataset.TarWriter(str(output / f"shards/train-{number:06}.tar")) as shard:
            for n, (image, label) in enumerate(zip(data, labels, strict=True)):
                shard.write({"__key__": f"{number}-{n}", "jpg": image, "cls": label})
        columns = {"image": [{"bytes": image, "path": None} for image in data], "label": labels}
        table = datasets.Dataset.from_dict(columns, datasets.Features(features))
        table.to_parquet(output / f"parquet/train-{number:05}-of-{int(files):05}.parquet")


def shards(paths):
    for sample in webdataset.WebDataset(paths, shardshuffle=False):
        yield sample["jpg"], int(sample["cls"])


def parquet(paths):
    """As a stream, which needs no copy; and in batches, its quickest way."""
    rows = datasets.load_dataset("parquet", data_files=paths, split="train", streaming=True)
    for batch in rows.decode(False).iter(256):
        for image, label in zip(batch["image"], batch["label"], strict=True):
            yield image["bytes"], label


if sys.argv[1:]:
    write(*sys.argv[2:])
else:
    for folder in (Path(line.strip()) for line in sys.stdin):
        read = {"shards": shards, "parquet": parquet}[folder.name]
        began = time.perf_counter()
        sizes = [len(data) for data, _ in read(sorted(map(str, folder.iterdir())))]
        print(time.perf_counter() - began, len(sizes), sum(sizes), flush=True)
