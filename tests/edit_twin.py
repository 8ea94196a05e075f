"""Interventions the slow way: the whole model, one text and one hook at a time."""

from functools import cache, lru_cache

import numpy as np
import torch
import transformers
from sklearn.linear_model import LogisticRegression


class Twin:
    """An item is two versions, each a list of regions whose last is the continuation."""

    def __init__(self, folder):
        self.words = transformers.AutoTokenizer.from_pretrained(folder)
        self.masked = "bert" in transformers.AutoConfig.from_pretrained(folder).model_type
        kind = (
            transformers.AutoModelForMaskedLM if self.masked else transformers.AutoModelForCausalLM
        )
        self.model = kind.from_pretrained(folder).eval().requires_grad_(False)
        self.blocks = next(m for m in self.model.modules() if isinstance(m, torch.nn.ModuleList))
        self.tokens = cache(lambda text: self.words(text, add_special_tokens=False)["input_ids"])
        self.states_of = cache(self.states_of)
        self.state, self.edited = cache(self.state), lru_cache(32)(self.edited)
        self.unedited = cache(self.log_p)

    def ids(self, regions):
        return [0, *self.tokens(" ".join(filter(None, regions)))]

    def run(self, ids, layer, hook):
        def on_output(_, __, output):
            return (hook(output[0]), *output[1:]) if isinstance(output, tuple) else hook(output)

        with self.blocks[layer - 1].register_forward_hook(on_output):
            return self.model(torch.tensor([ids])).logits[0].log_softmax(-1)

    def states_of(self, ids, layer):
        kept = []
        self.run(ids, layer, lambda states: kept.append(states) or states)
        return kept[0][0]

    def state(self, version, layer, region, tail=None):
        tail = ([4, 2] if self.masked else []) if tail is None else tail
        states = self.states_of((*self.ids(version[:-1]), *tail), layer)
        return states[len(self.ids(version[: region + 1])) - 1]

    def log_p(self, base, word, source=None, layer=1, region=0, direction=None):
        context = self.ids(base[:-1])
        ending, total = self.ids([*base[:-1], word])[len(context) :], 0
        for at, token in enumerate(ending):
            tail = ending[:at] + ([4] * (len(ending) - at) + [2]) * self.masked

            place = len(self.ids(base[: region + 1])) - 1
            new = source and self.state(tuple(source), layer, region, tuple(tail))
            log_p = self.edited((*context, *tail), layer, place, new, direction)
            total += log_p[len(context) + at - (not self.masked), token]
        return total

    def edited(self, ids, layer, place, new, direction):
        def edit(states):
            if new is None:
                return states
            old, states = states[0, place], states.clone()
            states[0, place] = (
                new if direction is None else old + direction * (direction @ (new - old))
            )
            return states

        return self.run(ids, layer, edit)

    def ways(self, item, control):
        """Each base with its source, the word that should gain, and the one that should lose."""
        words = ("dog", "give") if control else (item[0][-1], item[1][-1])
        if item[0][-1] == item[1][-1]:
            return [(item[0], item[1], words[0], None)]
        return [(item[b], item[1 - b], words[1 - b], words[b]) for b in (0, 1)]

    def effect(self, item, layer, region, direction, control=False):
        def rise(base, source, word):
            edited = self.log_p(base, word, source, layer, region, direction)
            return float(edited - self.unedited(tuple(base), word))

        ways = self.ways(item, control)
        return np.mean(
            [rise(b, s, up) - (rise(b, s, down) if down else 0) for b, s, up, down in ways]
        )

    def effect_of_length(self, item, layer, region):
        """The shorter version's state after more start tokens, less its own, is added to that
        version and taken off the other. Each continuation is one token."""
        ends = [len(self.ids(version[: region + 1])) - 1 for version in item]
        short = int(ends[1] < ends[0])
        longer = [0] * (max(ends) - min(ends)) + self.ids(item[short][:-1])
        moved = self.states_of(tuple(longer), layer)[max(ends)]
        shift = moved - self.state(tuple(item[short]), layer, region)

        def odds(side, change):
            def edit(states):
                states = states.clone()
                states[0, ends[side]] += change
                return states

            (own,), (other,) = (self.tokens(f" {item[at][-1]}") for at in (side, 1 - side))
            log_p = self.run(self.ids(item[side][:-1]), layer, edit)[-1]
            return float(log_p[other] - log_p[own])

        return (
            odds(short, shift) - odds(short, 0) + odds(1 - short, -shift) - odds(1 - short, 0)
        ) / 2

    def direction(self, method, training, layer, region, regions, steps, control=False, held=()):
        """`held` are the items left out, whose states count only towards the probe's scale."""
        if method == "swap":
            return None
        states = np.array(
            [[self.state(tuple(v), layer, region) for v in item] for item in training]
        )
        drawn = np.random.default_rng([0, 8 + (method == "learned"), layer]).standard_normal(
            (regions, 32)
        )
        vector = drawn[region]
        if method == "mean":
            vector = states[:, 1].mean(0) - states[:, 0].mean(0)
        elif method == "probe":
            flat = states.reshape(-1, 32).astype(float)
            every = np.vstack(
                [flat, *(self.state(tuple(v), layer, region) for i in held for v in i)]
            )
            c = 4 / ((every - every.mean(0)) ** 2).sum()
            vector = LogisticRegression(C=c, tol=1e-10).fit(flat, [0, 1] * len(training)).coef_[0]
        vector = torch.tensor(vector / max(np.linalg.norm(vector), 1e-30), dtype=torch.float32)
        if method == "learned":
            adam = torch.optim.Adam([vector.requires_grad_()], lr=0.005)
            schedule = torch.optim.lr_scheduler.LambdaLR(
                adam, lambda n: min(10 * n / steps, (1 - n / steps) / 0.9)
            )
            ways = [way for item in training for way in self.ways(item, control)]
            for _ in range(steps):
                adam.zero_grad()
                along = vector / vector.norm()
                (
                    -sum(self.log_p(b, up, s, layer, region, along) for b, s, up, _ in ways)
                ).backward()
                adam.step()
                schedule.step()
        return vector.detach() / vector.detach().norm().clamp(min=1e-30)
