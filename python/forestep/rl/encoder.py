"""A Transformer that sums up the sequence with which a state begins."""

import torch
from torch import Tensor, nn

_PATCHES = 16
_WIDTH = 32


class TransformerEncoder(nn.Module):
    """Maps [batch, inputs] to [batch, outputs]. The first `length` inputs are a sequence.

    The sequence is cut into at most 16 patches, which attend to each other. The inputs after it
    pass through unchanged.
    """

    def __init__(self, inputs: int, length: int, layers: int = 2) -> None:
        super().__init__()
        self.length = length
        self.patch = -(-length // _PATCHES)
        patches = -(-length // self.patch)
        self.outputs = patches * _WIDTH + inputs - length
        self.embedding = nn.Linear(self.patch, _WIDTH)
        self.position = nn.Parameter(0.02 * torch.randn(patches, _WIDTH))
        self.layers = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    _WIDTH, 4, 2 * _WIDTH, 0.0, "gelu", batch_first=True, norm_first=True
                )
                for _ in range(layers)
            )
        )

    def forward(self, state: Tensor) -> Tensor:
        sequence = nn.functional.pad(state[:, : self.length], (-self.length % self.patch, 0))
        tokens = self.embedding(sequence.reshape(len(state), -1, self.patch)) + self.position
        return torch.cat([self.layers(tokens).flatten(1), state[:, self.length :]], 1)
