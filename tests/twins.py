"""Slow versions of the fast paths, written straight from the equations."""

import numpy as np


def bind(left, right, order):
    """a ⊛ b = (P a) * b, with circular convolution as its defining sum."""
    size = len(right)
    return right[(np.arange(size)[:, None] - np.arange(size)) % size] @ left[order]


def ngram(words, order):
    return words[0] if len(words) == 1 else bind(ngram(words[:-1], order), words[-1], order)


def relative_permutation(composer, offset):
    if offset == 0:
        return np.arange(composer.dimensions)
    return composer.permutations("after" if offset > 0 else "before", abs(offset))[-1]


def compose(method, words, composer):
    places = range(len(words))
    if method == "sum":
        return sum(words)
    if method == "absolute":
        return sum(words[i][composer.permutations("absolute", i + 1)[-1]] for i in places)
    if method == "relative":
        return sum(
            words[i][relative_permutation(composer, i - centre)]
            for centre in places
            for i in places
        )
    return sum(
        ngram(words[i : j + 1], composer.left_operand)
        for i in places
        for j in places
        if 0 <= j - i < 20
    )


def order_memory(sentences, environment, placeholder, order, window):
    memory = np.zeros(environment.shape)
    for words in sentences:
        for at, word in enumerate(words):
            vectors = [placeholder if i == at else environment[own] for i, own in enumerate(words)]
            for first in range(max(at - window, 0), at + 1):
                for last in range(at, min(at + window + 1, len(words))):
                    if last > first:
                        memory[word] += ngram(vectors[first : last + 1], order)
    return memory


def context_memory(sentences, environment, stop_words):
    memory = np.zeros(environment.shape)
    for words in sentences:
        for at, word in enumerate(words):
            memory[word] += sum(
                environment[own] for i, own in enumerate(words) if i != at and own not in stop_words
            )
    return memory


def network_step(weights, words, decay, rate):
    """Dense autograd on Dennis & Mehay's equation. Returns the new weights and each loss."""
    import torch

    weights = torch.tensor(weights, dtype=torch.float64, requires_grad=True)
    inputs = torch.zeros(len(words), 2, weights.shape[1], dtype=torch.float64)
    for k in range(len(words)):
        for j, word in enumerate(words):
            if j != k:
                inputs[k, int(j > k), word] += np.exp(-decay * abs(j - k))
    logits = inputs[:, : len(weights)].flatten(1) @ weights.flatten(0, 1)
    losses = torch.nn.functional.cross_entropy(logits, torch.tensor(words).long(), reduction="none")
    losses.sum().backward()
    return (weights - rate * weights.grad).detach().numpy(), losses.detach().numpy()


def cosine_sets(vectors, labels, groups, condition):
    """Signal and noise cosines, over the pairs from different groups."""
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines, inside, apart = unit @ unit.T, labels == condition, groups[:, None] != groups
    return cosines[np.outer(inside, inside) & apart], cosines[np.outer(inside, ~inside) & apart]


def dprime(vectors, labels, groups, condition):
    signal, noise = cosine_sets(vectors, labels, groups, condition)
    return (signal.mean() - noise.mean()) / np.sqrt((signal.var() + noise.var()) / 2)


def dprime_kelly(vectors, labels, condition):
    signal, noise = cosine_sets(vectors, labels, np.arange(len(labels)), condition)
    return (signal.mean() - noise.mean()) / (np.sqrt(signal.var() + noise.var()) / 2)
