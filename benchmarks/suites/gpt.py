"""A GPT-2 forward pass in plain NumPy, beside JAX on the same source."""

import numpy as np
from harness.cases import case
from harness.engines import jax_port, plain, project

ENGINES = {"numpy": plain, "numfuse": project, "jax": jax_port}


def gelu(x):
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


def softmax(x):
    powers = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return powers / np.sum(powers, axis=-1, keepdims=True)


def layer_norm(x, gain, bias):
    centred = x - np.mean(x, axis=-1, keepdims=True)
    return gain * (centred / np.sqrt(np.var(x, axis=-1, keepdims=True) + 1e-5)) + bias


def linear(x, weight, bias):
    return x @ weight + bias


def attend(q, k, v, mask):
    return softmax(q @ k.T / q.shape[-1] ** 0.5 + mask) @ v


def self_attention(x, into, out, heads):
    split = [np.split(part, heads, axis=-1) for part in np.split(linear(x, **into), 3, axis=-1)]
    mask = (1 - np.tri(x.shape[0], dtype=x.dtype)) * -1e10
    attended = []
    for q, k, v in zip(*split, strict=True):
        attended.append(attend(q, k, v, mask))
    return linear(np.hstack(attended), **out)


def block(x, norm_1, attention, norm_2, up, down, heads):
    x = x + self_attention(layer_norm(x, **norm_1), **attention, heads=heads)
    return x + linear(gelu(linear(layer_norm(x, **norm_2), **up)), **down)


def logits(tokens, words, places, blocks, norm, heads):
    x = words[tokens] + places[: len(tokens)]
    for weights in blocks:
        x = block(x, **weights, heads=heads)
    return layer_norm(x, **norm) @ words.T


def model(layers, width, vocabulary, tokens):
    def make(rng):
        def noise(*shape):
            return (rng.random(shape, np.float32) - 0.5) * 0.07

        def norm():
            return {"gain": 1 + noise(width), "bias": noise(width)}

        def dense(inputs, outputs):
            return {"weight": noise(inputs * width, outputs * width), "bias": noise(outputs * width)}

        def layer():
            attention = {"into": dense(1, 3), "out": dense(1, 1)}
            return {"norm_1": norm(), "attention": attention, "norm_2": norm(), "up": dense(1, 4), "down": dense(4, 1)}

        embeddings = {"words": noise(vocabulary, width), "places": noise(1024, width)}
        blocks = [layer() for _ in range(layers)]
        return rng.integers(vocabulary, size=tokens), {**embeddings, "blocks": blocks, "norm": norm()}

    return make


@case(model(layers=4, width=128, vocabulary=1000, tokens=64))
def small(tokens, weights):
    return logits(tokens, **weights, heads=4)


@case(model(layers=12, width=768, vocabulary=50_257, tokens=64))
def short_prompt(tokens, weights):
    return logits(tokens, **weights, heads=12)


@case(model(layers=12, width=768, vocabulary=50_257, tokens=256))
def long_prompt(tokens, weights):
    return logits(tokens, **weights, heads=12)
