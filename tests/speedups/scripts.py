"""Training scripts as people write them: `scripts.py CASE...`, in a folder that has `images/`.

Each prints all that could show a change. They share a process only to share their imports.
"""

# ruff: noqa: E402
import atexit
import gc

gc.set_threshold(100_000)  # or each Python would scan the libraries' objects over and over
atexit.register(gc.freeze)  # and once more at its exit

import hashlib
import itertools
import json
import multiprocessing
import os
import random
import runpy
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_flatten
from torch.utils.data import DataLoader, Dataset, DistributedSampler, default_collate
from torchvision import transforms
from torchvision.io import decode_image, read_file
from torchvision.transforms import v2

FILES = sorted(map(str, Path("images").glob("*/*.jpg")))
AUGMENT = transforms.Compose([transforms.RandomResizedCrop(128), transforms.ToTensor()])


class Of(Dataset):
    def __init__(self, load, length=None):
        self.load, self.length = load, length or len(FILES)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.load(index)


def photo(index):
    return AUGMENT(Image.open(FILES[index % len(FILES)]).convert("RGB"))


def digest(loader, epochs=3):
    found = hashlib.sha256()
    for batch in itertools.chain.from_iterable([loader] * epochs):
        for part in tree_flatten(batch)[0]:
            is_tensor = torch.is_tensor(part)
            found.update(repr((type(part), part.stride() if is_tensor else part)).encode())
            found.update(part.numpy().tobytes() if is_tensor else b"")
    return found.hexdigest()


def pipeline(name):
    run = runpy.run_path(Path(__file__).parents[2] / "benchmarks/bare/pipelines.py")["run"]
    found = run(name, "pairs" if name == "pairs" else "images", batch_size=4, check=True)
    return found["batches"], found["weights"]


def webdataset():
    import webdataset

    with webdataset.ShardWriter("shard-%d.tar", maxcount=len(FILES) // 2, verbose=0) as shards:
        for number, path in enumerate(FILES):
            shards.write({"__key__": str(number), "jpg": Path(path).read_bytes(), "cls": number})
    stream = webdataset.WebDataset("shard-{0..1}.tar", shardshuffle=False).decode("pil")
    stream = stream.shuffle(4, seed=1).to_tuple("jpg", "cls").map_tuple(AUGMENT, int)
    return digest(DataLoader(stream, 3, num_workers=2))


def hugging_face():
    import datasets

    rows = datasets.Dataset.from_dict({"image": [{"bytes": Path(f).read_bytes()} for f in FILES]})
    rows = rows.cast_column("image", datasets.Image())
    steps = transforms.Compose([transforms.Resize(140), AUGMENT])
    rows.set_transform(lambda some: {"x": [steps(one.convert("RGB")) for one in some["image"]]})

    def collate(samples):
        return {"x": torch.stack([sample["x"] for sample in samples])}

    return digest(DataLoader(rows, 4, shuffle=True, num_workers=2, collate_fn=collate))


def lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(128, 1)

        def training_step(self, batch, _):
            return self.layer(batch).square().mean()

        validation_step = training_step

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    training = DataLoader(Of(photo), 4, shuffle=True, num_workers=2, persistent_workers=True)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(
        max_epochs=3, accelerator="cpu", enable_model_summary=False, **quiet
    )
    trainer.fit(model := Model(), training, DataLoader(Of(photo), 4))
    return model.layer.weight.tolist()


def spawned():
    options = {"multiprocessing_context": "spawn", "persistent_workers": True}
    return digest(DataLoader(Of(photo), 4, shuffle=True, num_workers=1, **options))


def state_without_workers():
    generator = np.random.default_rng(0)
    data = Of(lambda index: (photo(index), data.strength))
    data.strength, seen = 0, []

    def collate(samples):
        return *default_collate(samples), generator.random()

    for images, strength, mix in DataLoader(data, 2, shuffle=True, collate_fn=collate):
        data.strength += 1
        seen.append([images.sum().item(), strength.tolist(), mix, random.random()])
    return seen


def skips_bad_files():
    files, kept = [*FILES[:3], "bad.png", "bad.jpg"], {}

    def load(index):
        if index not in kept:
            try:
                kept[index] = Image.open(files[index]).convert("RGB")
            except (OSError, SyntaxError):
                return load(0)
        return AUGMENT(kept[index]), index

    loader = DataLoader(Of(load, len(files)), 2, shuffle=True, num_workers=2)
    return digest(loader), sorted({index for _, batch in loader for index in batch.tolist()})


def forked_reader():
    done, loader = multiprocessing.Event(), DataLoader(Of(photo, 80), 4, num_workers=2)
    for number, batch in enumerate(loader):
        if number == 12:
            before = batch.numpy().copy()
            reader = multiprocessing.get_context("fork").Process(
                target=lambda b=batch, a=before: sys.exit(
                    done.wait() and not (b.numpy() == a).all()
                )
            )
            reader.start()
    done.set()
    reader.join()
    return {"intact": reader.exitcode == 0}


def kept_views():
    views = [batch[1, 0].numpy() for batch in DataLoader(Of(photo, 80), 4, num_workers=2)]
    return hashlib.sha256(np.stack(views)).hexdigest()


def shared_samples():
    """torch moves a sample that is sent as it is into shared memory, so the Dataset sees this."""
    kept = [torch.zeros(300, 300), torch.zeros(2, 300, 300)[1]]
    loader = DataLoader(kept, None, num_workers=1, persistent_workers=True)
    return [batch.add_(1).sum().item() for _ in range(3) for batch in loader]


def file_system_sharing():
    """A script chooses it so that the batches which it keeps hold no files open."""
    torch.multiprocessing.set_sharing_strategy("file_system")
    kept = list(DataLoader([torch.zeros(300, 300)] * 200, num_workers=1))
    torch.multiprocessing.set_sharing_strategy("file_descriptor")
    return {"few_files": len(os.listdir("/proc/self/fd")) < len(kept)}


def sent_on():
    """To a logging process, which reads them long after the loop has dropped them."""
    batches, sums, done = multiprocessing.SimpleQueue(), [], multiprocessing.Event()

    def log():
        kept = [batches.get() for _ in range(20)]
        done.wait()
        batches.put([batch.sum().item() for batch in kept])

    (logger := multiprocessing.get_context("fork").Process(target=log)).start()
    for batch in DataLoader(Of(photo, 80), 4, num_workers=1):
        array = batch.numpy()
        batches.put(batch)
        sums.append([batch.is_shared(), float(array.sum())])
    while not batches.empty():
        time.sleep(0.01)
    done.set()
    logger.join()
    return sums, batches.get()


def two_views():
    def collate(samples):
        batch = default_collate(samples)
        return batch[:2], batch[1:]

    loader = DataLoader(Of(photo, 80), 4, num_workers=1, collate_fn=collate)
    return [first[1].data_ptr() == second.data_ptr() for first, second in loader]


def an_array_beside_its_tensor():
    def collate(samples):
        batch = default_collate(samples)
        return batch.requires_grad_(), batch.detach().numpy()

    loader = DataLoader(Of(photo, 200), 4, num_workers=1, prefetch_factor=9, collate_fn=collate)
    return all((tensor.detach().numpy() == array).all() for tensor, array in loader)


def resized_in_place():
    def load(index):
        images = (
            decode_image(read_file(FILES[index])),
            transforms.ToTensor()(Image.open(FILES[index])),
        )
        return [len(image.resize_(4, *image.shape[1:])) for image in images]

    return digest(DataLoader(Of(load), None))


def traced_transforms():
    def normalise(image):
        return v2.functional.normalize(image, [0.5] * 3, [0.5] * 3)

    def load(index):
        image = torch.full((3, 64, 64), float(index))
        return compiled(image), make_fx(normalise)(image)(2 * image)

    compiled = torch.compile(normalise, fullgraph=True, backend="eager")
    return digest(DataLoader(Of(load, 6)), epochs=1)


def unequal_shapes():
    try:
        list(DataLoader([torch.zeros(300, 300), torch.zeros(300, 301)], 2, num_workers=1))
    except RuntimeError as error:
        return str(error).splitlines()[-1]


def rank():
    torch.distributed.init_process_group("gloo", os.environ.get("RENDEZVOUS"))
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(128, 1))
    optimiser, sampler = torch.optim.SGD(model.parameters(), 0.01), DistributedSampler(Of(photo))
    for epoch in range(3):
        sampler.set_epoch(epoch)
        for batch in DataLoader(Of(photo), 2, sampler=sampler, num_workers=1):
            model(batch).square().mean().backward()
            optimiser.step()
        torch.distributed.barrier()
    torch.distributed.destroy_process_group()
    return model.module.weight.tolist()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for case in sys.argv[1:]:
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(0)
        result = globals().get(case, partial(pipeline, case))()
        os.write(1, json.dumps({case: result}).encode() + b"\n")
