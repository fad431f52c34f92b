"""Trains a small region classifier with poolkit.torch, then switches a stock model over.

Needs PyTorch and torchvision, and downloads nothing: python examples/torch_training.py
"""

import torch
import torchvision
from torch import Tensor, nn

import poolkit.torch


class RegionClassifier(nn.Module):
    """Tells which colour a box of an image is tinted with."""

    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(nn.Conv2d(3, 16, 3, padding=1), poolkit.torch.MaxPool2d(2))
        self.pool = poolkit.torch.RoIAlign(3, spatial_scale=0.5, sampling_ratio=2, aligned=True)
        self.classify = nn.Sequential(nn.Flatten(), nn.Linear(16 * 3 * 3, 3))

    def forward(self, images: Tensor, boxes: list[Tensor]) -> Tensor:
        scores: Tensor = self.classify(self.pool(self.features(images), boxes))
        return scores


def make_batch(size: int) -> tuple[Tensor, list[Tensor], Tensor]:
    """Noise with one tinted square an image; the squares; their colours."""
    images, colours, boxes = torch.randn(size, 3, 32, 32), torch.randint(3, (size,)), []
    for image, colour in zip(images, colours, strict=True):
        left, top = torch.randint(20, (2,)).tolist()
        image[colour, top : top + 12, left : left + 12] += 1
        boxes.append(torch.tensor([[left, top, left + 12.0, top + 12.0]]))
    return images, boxes, colours


def train() -> float:
    """Returns the accuracy on new images."""
    model = RegionClassifier()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(30):
        images, boxes, colours = make_batch(16)
        optimizer.zero_grad()
        torch.autograd.backward(nn.functional.cross_entropy(model(images, boxes), colours))
        optimizer.step()
    images, boxes, colours = make_batch(100)
    return float((model(images, boxes).argmax(1) == colours).float().mean())


def stock_model_is_unchanged() -> bool:
    model, images = torchvision.models.squeezenet1_1().eval(), torch.randn(1, 3, 96, 96)
    with torch.inference_mode():
        before = model(images)
        with poolkit.torch.accelerate():
            return torch.equal(model(images), before)


def main() -> None:
    torch.manual_seed(0)
    print(f"Accuracy after 30 steps: {train():.0%}")
    print(f"SqueezeNet gives the same output under accelerate(): {stock_model_is_unchanged()}")


if __name__ == "__main__":
    main()
