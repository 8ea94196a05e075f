"""Probabilities from a language model's head, at chosen positions and in bounded memory."""

import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from syntaxlens.core import SyntaxLensError
from syntaxlens.core.arrays import Array
from syntaxlens.models.protocols import Detail
from syntaxlens.models.transformer.attention import attention_entropy
from syntaxlens.models.transformer.devices import TRIAL_FAULTS, as_a_trial, half_precision
from syntaxlens.models.transformer.editable import Editable
from syntaxlens.models.transformer.forward import Loaded, Row, tried_once
from syntaxlens.models.transformer.packed import Packed
from syntaxlens.models.transformer.products import Product, linear, prefers_onednn
from syntaxlens.models.transformer.runtime import once_per_model

COLUMNS = 6
"""How many values `read_in_detail` gives for each token and layer."""
POSITIONS_IN_A_TILE = 1024
WORDS_IN_A_TILE = 1024  # a tile of logits then stays in the processor's cache
LOGITS_AT_ONCE = 2**24
_PROBE = [[5, 6]]


class Head:
    """Splits a model at its output matrix, so that logits are never made for a whole batch."""

    def __init__(self, loaded: Loaded) -> None:
        self._loaded = weakref.proxy(loaded)  # what is remembered must not keep the model alive
        self._layer = loaded.output_matrix
        self.vocabulary_size, self.reads, self._is_linear = _kind_of_head(loaded)
        self._in_fewer_bits: Callable[[Tensor], Callable[[slice], Tensor]] | None = None
        if self._is_linear and loaded.arithmetic in ("half", "8-bit"):
            row = loaded.ordinary_row
            places = torch.arange(len(row.tokens))
            sample = loaded.states_at([row], 0 * places, places, "final")
            weight, bias = self._layer.weight, self._layer.bias
            if loaded.arithmetic == "half":
                self._in_fewer_bits = _Centred(weight, bias, sample).outputs_of
            else:
                from syntaxlens.models.transformer.eight_bit import EightBit

                centred = weight - weight.mean(dim=0)
                self._in_fewer_bits = EightBit(centred, bias, sample, WORDS_IN_A_TILE).outputs_of

    def read(
        self,
        states: Tensor,
        positions: Tensor,
        targets: Tensor,
        sets: Tensor | None = None,
        detail: Detail = Detail(),
    ) -> Tensor:
        """For each temperature and target: its bits, those of two sets, the entropy and its rank.

        `states` is (P, H); `sets` is (V, 2), with ones for the members of each set of tokens.
        """
        everything = torch.ones(self.vocabulary_size, 1, device=states.device)
        sets = everything if sets is None else torch.cat([everything, sets], dim=1)
        temperatures = torch.tensor(detail.temperatures, dtype=torch.float64)[:, None]
        found = torch.full((len(temperatures), len(targets), 5), math.nan, dtype=torch.float64)
        chosen, entropy = (
            found[0, :, 0].clone(),
            found.new_full((len(found), len(states)), math.nan),
        )
        log_mass = found.new_full((len(found), len(states), sets.shape[1]), -math.inf)
        for first, word, logits in self._tiles(states, are_whole_rows=detail.uncertainty):
            rows, stop = slice(first, first + len(logits)), word + logits.shape[1]
            here = (
                (positions >= first)
                & (positions < rows.stop)
                & (targets >= word)
                & (targets < stop)
            )
            own = logits[positions[here] - first, targets[here] - word]
            chosen[here] = own.cpu().double()
            if detail.uncertainty:
                ranks = (
                    torch.count_nonzero(logits[row] > logit)
                    for row, logit in zip(positions[here] - first, own, strict=True)
                )
                found[:, here, 4] = torch.stack(list(ranks)).cpu().double() + 1
            peak = logits.amax(dim=1, keepdim=True)
            logits.sub_(peak)
            weights = (
                logits
                if detail.temperatures == (1,) and not detail.uncertainty
                else torch.empty_like(logits)
            )
            for at, temperature in enumerate(detail.temperatures):
                torch.exp(
                    logits if temperature == 1 else torch.div(logits, temperature, out=weights),
                    out=weights,
                )
                mass = (weights @ sets[word:stop]).cpu().double()
                log_mass[at, rows] = torch.logaddexp(
                    log_mass[at, rows], mass.log() + peak.cpu().double() / temperature
                )
                if detail.uncertainty:
                    mean = weights.mul_(logits).nansum(1).cpu() / mass[:, 0] / temperature
                    entropy[at, rows] = mass[:, 0].log() - mean
        log_mass = log_mass[:, positions]
        found[..., 0] = log_mass[..., 0] - chosen / temperatures
        found[..., 1 : sets.shape[1]] = log_mass[..., :1] - log_mass[..., 1:]
        found[..., 3] = entropy[:, positions]
        found[..., :4] /= math.log(2)
        return found

    def read_from_pass(self, final: Tensor, reads: Array, normalised: bool = True) -> Tensor:
        """ln P for each (row, place, token) of a padded pass, with a gradient if that has one.

        Unless `normalised`, they may be off by a constant for each position.
        """
        nodes, inverse = np.unique(reads[:, 0] * final.shape[1] + reads[:, 1], return_inverse=True)
        chosen, positions, targets = (
            torch.tensor(part, device=final.device) for part in (nodes, inverse, reads[:, 2])
        )
        states = final.flatten(0, 1)[chosen].float()
        if self._is_linear and not normalised:
            bias, weight = self._layer.bias, self._layer.weight[targets]
            logits = (states[positions].double() * weight).sum(1)
            return logits if bias is None else logits + bias[targets]
        if not states.requires_grad:
            return -math.log(2) * self.read(states, positions.cpu(), targets.cpu())[0, :, 0]
        if not self._is_linear:
            logits = _through_model(self._loaded, states) if self.reads == "final" else states
            return logits.log_softmax(1)[positions, targets]
        # The gradient is the target's row less the expected row, so the logits need not be kept.
        weight, values, slopes = self._layer.weight, torch.zeros_like(targets).float(), []
        (forwards, backwards), step = self._both_ways, max(LOGITS_AT_ONCE // len(weight), 1)
        for number, part in enumerate(states.detach().split(step)):
            here, logits = positions // step == number, forwards(part)
            chances = torch.softmax(logits, 1, out=logits)
            values[here] = chances[positions[here] % step, targets[here]].log()
            slopes.append(backwards(chances))
        linear_part = (states[positions] * (weight[targets] - torch.cat(slopes)[positions])).sum(1)
        return linear_part + (values - linear_part.detach())

    @cached_property
    def _both_ways(self) -> tuple[Callable[[Tensor], Tensor], Callable[[Tensor], Tensor]]:
        """From states to logits, and from probabilities to the expected row."""
        weight = self._layer.weight
        if not prefers_onednn(weight.device, weight.dtype):
            return self._layer, lambda chances: chances @ weight
        product = Product(weight.data, self._layer.bias).packed()
        return product, product.backwards

    def likeliest(self, states: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """At each position, the highest probabilities and their tokens."""
        count = min(count, self.vocabulary_size)
        tops = [logits.softmax(1).topk(count) for _, logits in self._whole_rows(states)]
        return torch.cat([top.values for top in tops]), torch.cat([top.indices for top in tops])

    def _whole_rows(self, states: Tensor) -> Iterator[tuple[int, Tensor]]:
        """All words' logits, a few positions at a time, with the number of the first."""
        step = max(LOGITS_AT_ONCE // self.vocabulary_size, 1)
        for first in range(0, len(states), step):
            part = states[first : first + step]
            if self._is_linear:
                yield first, self._logits_of(part)(slice(None))
            elif self.reads == "final":
                yield first, _through_model(self._loaded, part)
            else:
                yield first, part.clone()

    def _tiles(self, states: Tensor, *, are_whole_rows: bool) -> Iterator[tuple[int, int, Tensor]]:
        """Logits a tile at a time, each with the numbers of its first position and first word."""
        if are_whole_rows or not self._is_linear:
            yield from ((first, 0, logits) for first, logits in self._whole_rows(states))
            return
        first = 0
        for part in states.tensor_split(max(math.ceil(len(states) / POSITIONS_IN_A_TILE), 1)):
            logits = self._logits_of(part)
            yield from ((first, words.start, logits(words)) for words in self._slices())
            first += len(part)

    def _logits_of(self, states: Tensor) -> Callable[[slice], Tensor]:
        if self._in_fewer_bits:
            return self._in_fewer_bits(states)
        return partial(_linear, self._layer, states)

    def _slices(self) -> list[slice]:
        on_cpu = self._loaded.device.type == "cpu"
        width = WORDS_IN_A_TILE if on_cpu else LOGITS_AT_ONCE // POSITIONS_IN_A_TILE
        return [slice(word, word + width) for word in range(0, self.vocabulary_size, width)]


def _linear(layer: Any, states: Tensor, words: slice) -> Tensor:
    weight, bias = layer.weight[words], layer.bias
    return linear(states.float(), weight.float(), None if bias is None else bias[words])


def _through_model(loaded: Editable, states: Tensor) -> Tensor:
    """Logits by way of the model's own code, with `states` put before its output matrix."""
    edits, learns = {"final": lambda _: states[None]}, states.requires_grad
    return loaded.forward(loaded.padded(_PROBE), "logits", edits=edits, gradients=learns)[0].float()


@tried_once
def _kind_of_head(loaded: Loaded) -> tuple[int, str, bool]:
    """How many words it has, what it takes from a pass, and whether it is just its matrix.

    It takes the `final` states, unless the model cannot be split there.
    """
    layer = loaded.output_matrix
    if not isinstance(loaded, Editable):
        return len(layer.weight), "final", True
    (logits,) = loaded.forward(loaded.padded(_PROBE), "logits")
    size, mixed = logits.shape[-1], [1, 0, 1]
    with as_a_trial():  # MobileBERT, for one, never calls its output matrix
        (states,) = loaded.forward(loaded.padded(_PROBE), "final")
        if isinstance(layer, torch.nn.Linear):  # some models then scale or cap the logits
            tiles = (
                slice(word, word + WORDS_IN_A_TILE) for word in range(0, size, WORDS_IN_A_TILE)
            )
            if _same(
                torch.cat([_linear(layer, states, tile) for tile in tiles], 1), logits, loaded
            ):
                return size, "final", True
        if _same(_through_model(loaded, states[mixed]), logits[mixed], loaded):
            return size, "final", False
    return size, "logits", False


class _Centred:
    """An output matrix in half precision, applied to differences from the mean state and word.

    GPT-2's logits lie near −100, where bfloat16 has steps of 0.5. What the mean state adds to each
    word is kept in float32, and what the mean word adds cancels in the softmax.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, sample: Tensor) -> None:
        self._mean_state, mean_word = sample[1:].mean(dim=0), weight.mean(dim=0)
        self._weight = torch.empty_like(weight, dtype=half_precision(weight.device))
        for half, exact in zip(self._weight.split(4096), weight.split(4096), strict=True):
            half.copy_(exact - mean_word)
        self._bias = torch.nn.functional.linear(self._mean_state, weight, bias)

    def outputs_of(self, states: Tensor) -> Callable[[slice], Tensor]:
        centred = (states - self._mean_state).to(self._weight.dtype)
        return lambda words: linear(centred, self._weight[words], None) + self._bias[words]


def _same(found: Tensor, expected: Tensor, loaded: Loaded) -> bool:
    limit = (1e-2 if loaded.arithmetic == "unchecked" else 1e-5) * expected.abs().max()
    return found.shape == expected.shape and bool((found - expected).abs().max() <= limit)


def head_states(loaded: Loaded, rows: Sequence[Row], row: Tensor, place: Tensor) -> Tensor:
    """Run the model as far as `Head.read` needs, for the given places in the given rows."""
    return loaded.states_at(rows, row, place, head_of(loaded).reads)


@once_per_model
def head_of(loaded: Loaded) -> Head:
    return Head(loaded)


@once_per_model
def boundary_sets(loaded: Loaded) -> Tensor | None:
    """Two columns: the tokens that can follow a word, and those that can start a text."""
    end, size = loaded.tokeniser.special.end, head_of(loaded).vocabulary_size
    if (openers := loaded.tokeniser.word_openers()) is None:
        return None
    spaced, start_alike = openers
    follows = torch.zeros(size)
    follows[[index for index in spaced if index < size]] = 1
    sets = torch.stack([follows, follows if start_alike else 1 - follows], dim=1)
    if end is not None and end < size:
        sets[end] = 1
    return sets.to(loaded.device)


def read_in_detail(
    loaded: Loaded, rows: Sequence[Row], reads: Array, detail: Detail, boundaries: bool = False
) -> Array:
    """For each (row, place, token) and output: what `Head.read` gives, and the attention."""
    sets = boundary_sets(loaded) if boundaries else None
    nodes, positions = np.unique(reads[:, :2], axis=0, return_inverse=True)
    asked = torch.from_numpy(positions.ravel()), torch.from_numpy(reads[:, 2].copy())
    head, (row, place) = head_of(loaded), torch.from_numpy(nodes).T
    found = np.full((len(reads), detail.outputs, COLUMNS), np.nan)
    layers = _for_the_head(loaded, rows, row, place, detail.layers)
    if detail.attention:
        with attention_entropy(loaded, rows) as by_row:
            states = head_states(loaded, rows, row, place)
        layers = layers if detail.layers else iter([states])
        found[..., -1] = np.array([by_row[number][at] for number, at, _ in reads])[:, None]
    parts = [head.read(states, *asked, sets, detail) for states in layers]
    found[..., :-1] = torch.cat(parts).swapaxes(0, 1).numpy()
    return found


def _for_the_head(
    loaded: Loaded, rows: Sequence[Row], row: Tensor, place: Tensor, layers: Sequence[int]
) -> Iterator[Tensor]:
    """What the head reads: at the output, or for each layer as if its block were the last."""
    if not layers:
        yield head_states(loaded, rows, row, place)
        return
    if isinstance(loaded, Packed):
        yield from loaded.as_if_last(rows, row, place, layers)
        return
    assert isinstance(loaded, Editable)
    together = head_of(loaded).reads == "final" and _takes_more_rows(loaded)
    for part in [layers] if together else [[layer] for layer in layers]:
        states = _in_place_of_the_last(loaded, rows, part)
        yield from (layer[row, place].float() for layer in states.split(len(rows)))


def _in_place_of_the_last(loaded: Editable, rows: Sequence[Row], layers: Sequence[int]) -> Tensor:
    """Run with the layers' states, one below another, in place of the last block's output."""
    kept: dict[int, Tensor] = {}
    last = len(loaded.blocks)

    def keep(layer: int, states: Tensor) -> Tensor:
        kept[layer] = states
        return torch.cat([kept[layer] for layer in layers]) if layer == last else states

    edits = {layer: partial(keep, layer) for layer in (*layers, last)}
    return loaded.forward(loaded.inputs(rows), head_of(loaded).reads, edits=edits)


@tried_once
def _takes_more_rows(loaded: Editable) -> bool:
    """Whether what follows the last block takes all the layers at once."""
    rows, layers = [Row([5, 6, 7]), Row([8, 9, 10])], [0, len(loaded.blocks)]
    try:
        apart = torch.cat([_in_place_of_the_last(loaded, rows, [layer]) for layer in layers])
    except TRIAL_FAULTS as error:
        raise SyntaxLensError(
            f"The blocks of {loaded.name} cannot be read one by one. Leave out --layers."
        ) from error
    with as_a_trial():
        together = _in_place_of_the_last(loaded, rows, layers)
        return bool((together - apart).norm() <= loaded.tolerance * apart.norm())
    return False
