"""A model's weights by name, mapped from its files."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from syntaxlens.models.transformer.products import Product


class Weights:
    """A mapped file stays in memory for as long as any of its tensors does.

    So the products have a mapping of their own, which is dropped before they take another form.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        self._lasting, self._for_products = (
            {path: safe_open(path, "pt") for path in paths} for _ in range(2)
        )
        self._places = {
            _plain(name): (path, name)
            for path, file in self._lasting.items()
            for name in file.keys()  # noqa: SIM118
        }
        self.products: dict[Product, tuple[str, bool]] = {}

    def __call__(self, name: str) -> Tensor:
        """In float32. Raises a KeyError if the files lack it."""
        return self._read(name, self._lasting)

    def product(self, name: str, *, transposed: bool = False) -> Product:
        weight = self._read(f"{name}.weight", self._for_products)
        product = Product(weight.T if transposed else weight, self(f"{name}.bias"))
        self.products[product] = f"{name}.weight", transposed
        return product

    def read_again(self) -> Iterator[Product]:
        """Each product in turn, with weights that last only until the next."""
        self._for_products = {}
        for product in self.products:
            product.weight = torch.empty(0)
        room = torch.empty(0)  # new room each time would leave holes between the copies
        for product, (name, transposed) in self.products.items():
            weight = self._read(name, {})
            product.weight = room.resize_(weight.T.shape).copy_(weight.T) if transposed else weight
            yield product

    def _read(self, name: str, files: dict[Path, Any]) -> Tensor:
        path, own_name = self._places[name]
        return (files.get(path) or safe_open(path, "pt")).get_tensor(own_name).float()


def _plain(name: str) -> str:
    """Without the body's prefix, and with today's names for a norm's two parts."""
    name = re.sub(r"^(transformer|bert|roberta)\.", "", name)
    return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
