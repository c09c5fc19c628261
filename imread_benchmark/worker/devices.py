"""The role of a process that looks at the GPU, and tries one step of a model. Nothing is timed."""

from typing import Any

import torch

from imread_benchmark.pipeline.model_step import ModelStep


class DeviceCheck:
    def gpus(self) -> dict[str, object]:
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        return {"names": [torch.cuda.get_device_name(index) for index in range(count)]}

    def step(
        self, *, model: str, device: str, scale: int | None, crop: int, batch_size: int, folder: str
    ) -> None:
        def images(side: int) -> torch.Tensor:
            return torch.randint(256, (batch_size, 3, side, side), dtype=torch.uint8)

        batch: Any = [images(crop), torch.zeros(batch_size, dtype=torch.long)]
        if scale:
            batch = {"hr": batch[0], "lr": images(crop // scale)}
        ModelStep(model, device, scale, folder)(batch)
