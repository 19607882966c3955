"""Small neural networks for any purpose, on the kernels that predict fields."""

from .module import Module, Parameter, chain, frequency, hash_grid, loss, mlp
from .network import Loss, Network, Trainer
from .terms import Term, build, concat, where

__all__ = [
    "Loss",
    "Module",
    "Network",
    "Parameter",
    "Term",
    "Trainer",
    "build",
    "chain",
    "concat",
    "frequency",
    "hash_grid",
    "loss",
    "mlp",
    "where",
]
