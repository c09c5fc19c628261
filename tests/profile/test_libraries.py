"""Scripts that use the libraries that people train with."""

import sys

import pytest

from tests import images
from tests.profile.scripts import LOOP, classes, faults, profile, shares, write

FOLDER = "from torchvision.datasets import ImageFolder\nfiles = ImageFolder('images').samples\n"
WORKERS = "num_workers=2, persistent_workers=True"

CASES = {
    "torchvision": (
        f"""
from torchvision.transforms import v2
steps = [v2.RandomResizedCrop(224), v2.ColorJitter(0.4, 0.4, 0.4), v2.PILToTensor()]
loader = DataLoader(ImageFolder('images', v2.Compose(steps)), 4, shuffle=True, {WORKERS})
""",
        {"decoding", "RandomResizedCrop", "ColorJitter"},
        [],
    ),
    "timm": (
        """
from timm.data import create_dataset, create_loader
loader = create_loader(create_dataset('', 'images'), 224, 4, is_training=True, num_workers=2,
                       device=torch.device('cpu'))
""",
        {"decoding", "RandomResizedCropAndInterpolation", "ColorJitter"},
        [],
    ),
    "lightning": (
        f"""
import lightning
from torchvision import transforms as T
images = ImageFolder('images', T.Compose([T.RandomResizedCrop(224), T.ToTensor()]))

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(224, 1)

    def training_step(self, batch, _):
        return self.layer(batch[0]).mean()

    validation_step = training_step

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

validation, training = DataLoader(images, 12), DataLoader(images, 4, shuffle=True, {WORKERS})
lightning.Trainer(max_epochs=2, accelerator='cpu').fit(Model(), training, validation)
""",
        {"decoding", "RandomResizedCrop", "hand-over"},
        [],
    ),
    "datasets": (
        f"""
import datasets
from torchvision import transforms as T
compose = T.Compose([T.RandomResizedCrop(224), T.ToTensor()])
rows = datasets.Dataset.from_dict({{'image': [path for path, _ in files]}})
rows = rows.cast_column('image', datasets.Image())
rows.set_transform(lambda some: {{'x': [compose(one.convert('RGB')) for one in some['image']]}})
loader = DataLoader(rows, 4, shuffle=True, {WORKERS})
""",
        {"decoding", "RandomResizedCrop"},
        [],
    ),
    "webdataset": (
        f"""
import webdataset
from torchvision import transforms as T
with webdataset.ShardWriter('shard-%d.tar', maxcount=12) as shards:
    for number, (path, label) in enumerate(files):
        shards.write({{'__key__': str(number), 'jpg': open(path, 'rb').read(), 'cls': label}})
compose = T.Compose([T.RandomResizedCrop(224), T.ToTensor()])
stream = webdataset.WebDataset('shard-{{0..1}}.tar', shardshuffle=False).decode('pil')
loader = DataLoader(stream.to_tuple('jpg', 'cls').map_tuple(compose, int), 4, {WORKERS})
""",
        {"decoding", "RandomResizedCrop"},
        [],
    ),
    "albumentations": (
        f"""
os.environ['NO_ALBUMENTATIONS_UPDATE'] = '1'
import albumentations as A, cv2
cv2.setNumThreads(0)

class Images(Dataset):
    compose = A.Compose([A.RandomResizedCrop((224, 224)), A.ColorJitter(p=1)], seed=1)

    def __len__(self):
        return len(files)

    def __getitem__(self, index):
        return self.compose(image=cv2.imread(files[index][0]))['image']

loader = DataLoader(Images(), 4, shuffle=True, {WORKERS})
""",
        {"decoding", "RandomResizedCrop", "ColorJitter"},
        ["repeated-random-draws"],
    ),
    "cv2": (
        f"""
import cv2
cv2.setNumThreads(0)

class Pairs(Dataset):
    def __len__(self):
        return len(files)

    def __getitem__(self, index):
        with open(files[index][0], 'rb') as file:
            hr = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_COLOR) / 255
        top = random.randrange(50)
        return {{'hr': hr[top : top + 64, :64], 'lr': hr[top : top + 64 : 2, :64:2].copy()}}

loader = DataLoader(Pairs(), 4, shuffle=True, {WORKERS})
""",
        {"reading", "decoding", "other code"},
        ["float64-batches"],
    ),
}


def prepare(lab, library):
    lab.variables["HF_HUB_OFFLINE"] = "1"
    write(lab, FOLDER + CASES[library][0], "" if library == "lightning" else LOOP)


@pytest.mark.parametrize("library", CASES)
def test_its_stages_are_named_and_only_its_faults_are_found(lab, library):
    _, stages, kinds = CASES[library]
    prepare(lab, library)
    classes(lab)
    output = profile(lab)
    assert stages <= shares(output).keys()
    assert faults(output) == kinds
    assert output.json["diagnosis"]
    assert not [*lab.path.rglob("epoch-ended"), *lab.path.rglob("*.ckpt")]


@pytest.mark.large
@pytest.mark.fresh
@pytest.mark.parametrize("library", CASES)
def test_its_images_are_counted_for_the_cache_and_its_gain_is_measured(lab, library):
    prepare(lab, library)
    lab.folder({f"{n % 2}/{n}.jpg": images.jpeg(n, (900, 650)) for n in range(24)})
    fix = lab.cli("profile", "--json", "--step-ms=1", "--", sys.executable, "train.py").json["fix"]
    assert (fix["cached_share"], "cache" in [one["name"] for one in fix["changes"]]) == (1, True)
