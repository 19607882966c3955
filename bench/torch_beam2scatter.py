"""The paper's Beam2ScatterUNet in PyTorch, with the tensor names of its checkpoints."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

BINS = 32


class Block(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.block = nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Tensor:
        return self.block(x)


def norm(width: int, wanted: bool) -> nn.Module:
    return nn.BatchNorm3d(width) if wanted else nn.Identity()


def leak(wanted: bool) -> nn.Module:
    return nn.LeakyReLU() if wanted else nn.Identity()


def down(inputs: int, width: int, last: bool, steered: bool) -> Block:
    first = nn.Conv3d(inputs, width, 3, padding=1), norm(width, not last), leak(True)
    halving = nn.Conv3d(width, width, 3, stride=2, padding=1)
    return Block(*first, halving, norm(width, not last), leak(not (last and steered)))


def up(inputs: int, width: int, first: bool, last: bool) -> Block:
    keeping = nn.ConvTranspose3d(inputs, width, 3, padding=1)
    doubling = nn.ConvTranspose3d(width, width, 2, stride=2)
    return Block(
        keeping, norm(width, last or not first), leak(not last), doubling, norm(width, last)
    )


class Film(nn.Module):
    def __init__(self, condition: int, width: int) -> None:
        super().__init__()
        self.gamma_beta, self.norm_x = nn.Linear(condition, 2 * width), nn.BatchNorm3d(width)

    def forward(self, x: Tensor, condition: Tensor) -> Tensor:
        gain, shift = self.gamma_beta(condition)[:, :, None, None, None].chunk(2, dim=1)
        return F.leaky_relu(self.norm_x(x) * (1 + gain.tanh()) + shift)


class Beam2Scatter(nn.Module):
    def __init__(self, grid: int, most: int, steered: bool) -> None:
        super().__init__()
        levels = (grid - 1).bit_length()
        widths = [min(32 << level, most) for level in range(levels)]
        self.grid, self.most, self.steered, self.padded = grid, most, steered, 1 << levels
        self.down_sampler = nn.ModuleList(
            down(([4, *widths])[at], widths[at], at == levels - 1, steered) for at in range(levels)
        )
        self.up_sampler = nn.ModuleList(
            up(2 * widths[at], ([BINS + 1, *widths])[at], at == levels - 1, at == 0)
            for at in reversed(range(levels))
        )
        if steered:
            top = widths[-1]
            layers = nn.Linear(BINS, top), nn.LayerNorm(top), nn.SiLU(), nn.Linear(top, top)
            self.spectra_encoder = nn.ModuleDict({"encoder": nn.Sequential(*layers, nn.SiLU())})
            self.mid_spectra_film = Film(top, top)
            self.skip_films = nn.ModuleList(Film(top, width) for width in reversed(widths[:-1]))

    def forward(self, beam: Tensor, tube: Tensor) -> tuple[Tensor, Tensor]:
        """`beam` is the normalised direct flux, [fields, 1, x, y, z]."""
        front = (self.padded - self.grid) // 2
        axis = torch.linspace(-1, 1, self.padded)
        places = torch.stack(torch.meshgrid(axis, axis, axis, indexing="ij"))
        x = F.pad(beam, (front, self.padded - self.grid - front) * 3)
        x = torch.cat([x, places.expand(len(x), -1, -1, -1, -1)], 1)
        skips = []
        for block in self.down_sampler:
            x = block(x)
            skips.append(x)
        if self.steered:
            tube = F.interpolate(tube[:, None], BINS, mode="linear", align_corners=True)[:, 0]
            condition = self.spectra_encoder["encoder"](tube / tube.sum(1, keepdim=True))
            x = self.mid_spectra_film(x, condition)
        for at, block in enumerate(self.up_sampler):
            x = block(torch.cat([x, skips.pop()], 1))
            if self.steered and skips:
                x = self.skip_films[at](x, condition)
        inner = slice(front, front + self.grid)
        x = x[:, :, inner, inner, inner]
        spectrum = x[:, :BINS].relu()
        return x[:, BINS:].sigmoid(), spectrum / spectrum.sum(1, keepdim=True).clamp_min(1e-8)
