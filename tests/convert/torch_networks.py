"""Well-known kinds of network in PyTorch, at any width and depth."""

import itertools

from torch_tools import F, nn, torch


def unit(inputs, outputs, kernel=1, stride=1, groups=1, act=nn.ReLU, rank=2):
    conv, norm = getattr(nn, f"Conv{rank}d"), getattr(nn, f"BatchNorm{rank}d")
    layers = conv(inputs, outputs, kernel, stride, kernel // 2, 1, groups, False), norm(outputs)
    return nn.Sequential(*layers, *([act(inplace=True)] if act else []))


class Residual(nn.Module):
    def __init__(self, body, shortcut=None, act=None):
        super().__init__()
        self.body, self.shortcut, self.act = body, shortcut or nn.Identity(), act or nn.Identity()

    def forward(self, x):
        y = self.body(x)
        y += self.shortcut(x)
        return self.act(y)


class Head(nn.Linear):
    def forward(self, x):
        x = getattr(F, f"adaptive_avg_pool{x.ndim - 2}d")(x, 1)
        return super().forward(x.view(x.size(0), -1))


def resnet(depths=(2, 2, 2, 2), width=64, bottleneck=False, rank=2, classes=1000):
    layers = [unit(3, width, 7, 2, rank=rank), getattr(nn, f"MaxPool{rank}d")(3, 2, 1)]
    inputs = width
    for stage, depth in enumerate(depths):
        inner = width << stage
        outputs = 4 * inner if bottleneck else inner
        for at in range(depth):
            stride = 2 if stage and not at else 1
            steps = [(inputs, inner, 3, stride), (inner, outputs, 3, 1, 1, None)]
            if bottleneck:
                steps = [
                    (inputs, inner),
                    (inner, inner, 3, stride),
                    (inner, outputs, 1, 1, 1, None),
                ]
            body = nn.Sequential(*(unit(*step, rank=rank) for step in steps))
            shortcut = inputs != outputs and unit(inputs, outputs, 1, stride, act=None, rank=rank)
            layers.append(Residual(body, shortcut, nn.ReLU(inplace=True)))
            inputs = outputs
    return nn.Sequential(*layers, Head(inputs, classes))


class Excitation(nn.Sequential):
    def __init__(self, width, act, gate):
        inner = width // 4
        super().__init__(nn.Conv2d(width, inner, 1), act(), nn.Conv2d(inner, width, 1), gate())

    def forward(self, x):
        return x * super().forward(x.mean((2, 3), keepdim=True))


MOBILE_STAGES = (16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)


def mobilenet(stages=MOBILE_STAGES, act=nn.ReLU6, gate=None, classes=1000):
    """Version 2. With a gate and other activations, it is version 3 or an EfficientNet."""
    inputs = 2 * stages[0][0]
    layers = [unit(3, inputs, 3, 2, act=act)]
    for outputs, depth, stride in stages:
        for at in range(depth):
            inner = inputs * (6 if len(layers) > 1 else 1)
            body = nn.Sequential(
                *([unit(inputs, inner, act=act)] if inner != inputs else []),
                unit(inner, inner, 5 if gate else 3, 1 if at else stride, inner, act),
                *([Excitation(inner, act, gate)] if gate else []),
                unit(inner, outputs, act=None),
            )
            layers.append(Residual(body) if at else body)
            inputs = outputs
    return nn.Sequential(*layers, unit(inputs, 4 * inputs, act=act), Head(4 * inputs, classes))


class DenseNet(nn.Module):
    def __init__(self, growth=4):
        super().__init__()
        self.stem = unit(3, growth, 3)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.BatchNorm2d(n), nn.ReLU(True), nn.Conv2d(n, growth, 3, padding=1))
            for n in (growth, 2 * growth)
        )
        self.end = nn.Sequential(nn.AvgPool2d(2), Head(3 * growth, 5))

    def forward(self, x):
        features = [self.stem(x)]
        for layer in self.layers:
            features.append(layer(torch.cat(features, 1)))
        return self.end(torch.cat(features, 1))


class ConvNeXt(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.stem = nn.Conv2d(3, width, 4, 4)
        self.mix = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        self.scale, self.head = nn.Parameter(torch.rand(width, 1, 1)), Head(width, 5)

    def forward(self, x):
        x = self.stem(x)
        y = self.mlp(self.mix(x).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return self.head(x + self.scale * y)


class UNet(nn.Module):
    def __init__(self, widths=(32, 64, 128, 256), classes=2):
        super().__init__()

        def double(inputs, outputs):
            return nn.Sequential(unit(inputs, outputs, 3), unit(outputs, outputs, 3))

        self.down = nn.ModuleList(double(*pair) for pair in itertools.pairwise((3, *widths)))
        rising = list(itertools.pairwise(reversed(widths)))
        self.grow = nn.ModuleList(nn.ConvTranspose2d(*pair, 2, 2) for pair in rising)
        self.up = nn.ModuleList(double(2 * width, width) for _, width in rising)
        self.end = nn.Conv2d(widths[0], classes, 1)

    def forward(self, x):
        skips = []
        for layer in self.down:
            skips.append(x := layer(F.max_pool2d(x, 2) if skips else x))
        for grow, layer, skip in zip(self.grow, self.up, skips[-2::-1], strict=True):
            x = grow(x)
            x = F.pad(x, (0, skip.size(3) - x.size(3), 0, skip.size(2) - x.size(2)))
            x = layer(torch.cat([skip, x], 1))
        return self.end(x)
