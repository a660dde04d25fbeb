"""ResNet-18 in PyTorch, for `resnet18.py --check`. Usage: resnet18_pytorch.py INPUTS LOGITS."""

import sys

import numpy
import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn1, self.bn2 = nn.BatchNorm2d(outputs), nn.BatchNorm2d(outputs)
        shortcut = [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
        self.downsample = nn.Sequential(*shortcut if stride > 1 else [])

    def forward(self, x):
        y = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))
        return (y + self.downsample(x)).relu()


def resnet18():
    network = nn.Sequential()
    network.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
    network.bn1 = nn.BatchNorm2d(64)
    network.stem = nn.Sequential(nn.ReLU(), nn.MaxPool2d(3, 2, 1))
    for stage, width in enumerate((64, 128, 256, 512), start=1):
        blocks = Block(max(width // 2, 64), width), Block(width, width)
        network.add_module(f"layer{stage}", nn.Sequential(*blocks))
    network.pool = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
    network.fc = nn.Linear(512, 1000)
    return network.eval()


if __name__ == "__main__":
    tensors = {name: torch.from_numpy(values) for name, values in numpy.load(sys.argv[1]).items()}
    image, model = tensors.pop("image"), resnet18()
    model.load_state_dict(tensors)
    numpy.save(sys.argv[2], model(image).detach().numpy())
