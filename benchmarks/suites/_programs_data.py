"""Statistics, finance, imaging, learning and linear algebra, written as their fields write them.

Each `make_*` takes a random generator and a scale (1 for the benchmark), and returns the function
to decorate and its arguments.
"""

import numpy as np

# Lloyd's k-means


def kmeans(points, centres, iterations=5):
    for _ in range(iterations):
        distances = np.linalg.norm(points[:, None, :] - centres[None, :, :], axis=2)
        labels = distances.argmin(axis=1)
        centres = np.array([points[labels == k].mean(axis=0) for k in range(len(centres))])
    return centres, labels


def make_kmeans(rng, scale):
    points = rng.normal(size=(int(20_000 * scale), 8))
    return kmeans, (points, points[:8].copy())


# One EM step for a mixture of Gaussians with diagonal covariances


def logsumexp(a, axis):
    top = np.max(a, axis=axis, keepdims=True)
    return np.squeeze(top, axis) + np.log(np.sum(np.exp(a - top), axis=axis))


def em_step(X, weights, means, variances):
    n, d = X.shape
    log_p = np.zeros((n, len(weights)))
    for k, (mu, var) in enumerate(zip(means, variances, strict=True)):
        log_p[:, k] = -0.5 * (d * np.log(2 * np.pi) + np.log(var).sum() + ((X - mu) ** 2 / var).sum(axis=1))
    log_p += np.log(weights)
    log_likelihood = logsumexp(log_p, axis=1)
    responsibility = np.exp(log_p - log_likelihood[:, np.newaxis])
    counts = responsibility.sum(axis=0) + 1e-12
    means = responsibility.T @ X / counts[:, None]
    variances = responsibility.T @ X**2 / counts[:, None] - means**2 + 1e-6
    return {"weights": counts / n, "means": means, "variances": variances, "score": log_likelihood.mean()}


def make_em(rng, scale):
    X = rng.normal(size=(int(100_000 * scale), 6))
    return em_step, (X, np.full(5, 0.2), rng.normal(size=(5, 6)), np.ones((5, 6)))


# Monte Carlo price of an Asian option with a knock-out barrier


def asian_barrier(normals, spot, strike, barrier, rate, sigma, maturity, kind="call"):
    paths, steps = normals.shape
    dt = maturity / steps
    increments = (rate - 0.5 * sigma**2) * dt + sigma * np.sqrt(dt) * normals
    prices = spot * np.exp(np.cumsum(increments, axis=1))
    average = prices.mean(axis=1)
    payoff = np.maximum(average - strike, 0) if kind == "call" else np.maximum(strike - average, 0)
    payoff[(prices > barrier).any(axis=1)] = 0
    discounted = np.exp(-rate * maturity) * payoff
    return discounted.mean(), discounted.std(ddof=1) / np.sqrt(paths)


def make_monte_carlo(rng, scale):
    return asian_barrier, (rng.standard_normal((int(20_000 * scale), 126)), 100.0, 105.0, 140.0, 0.03, 0.25, 0.5)


# More colourful photographs: sRGB to CIELAB and back

TO_XYZ = np.array([[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]])
TO_RGB = np.linalg.inv(TO_XYZ)
WHITE = np.array([0.95047, 1.0, 1.08883])


def rgb_to_lab(image):
    rgb = image / 255.0
    bright = rgb > 0.04045
    rgb[bright] = ((rgb[bright] + 0.055) / 1.055) ** 2.4
    rgb[~bright] /= 12.92
    xyz = rgb @ TO_XYZ.T / WHITE
    f = np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116)
    x, y, z = f[..., 0], f[..., 1], f[..., 2]
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def lab_to_rgb(lab):
    y = (lab[..., 0] + 16) / 116
    f = np.dstack([y + lab[..., 1] / 500, y, y - lab[..., 2] / 200])
    xyz = np.where(f > 0.2068966, f**3, (f - 16 / 116) / 7.787) * WHITE
    rgb = np.clip(xyz @ TO_RGB.T, 0, 1)
    rgb = np.where(rgb > 0.0031308, 1.055 * rgb ** (1 / 2.4) - 0.055, 12.92 * rgb)
    return np.round(rgb * 255).astype(np.uint8)


def saturate(image, amount):
    lab = rgb_to_lab(image)
    lab[..., 1:] *= amount
    return lab_to_rgb(lab)


def make_colour_filter(rng, scale):
    return saturate, (rng.integers(0, 256, (int(480 * scale), int(640 * scale), 3), dtype=np.uint8), 1.3)


# The Mandelbrot set, with masks


def mandelbrot(width, height, iterations, horizon=2.0):
    x = np.linspace(-2.25, 0.75, width)
    y = np.linspace(-1.25, 1.25, height)
    c = x + y[:, None] * 1j
    z = np.zeros(c.shape, dtype=complex)
    counts = np.zeros(c.shape, dtype=int)
    for n in range(iterations):
        inside = np.abs(z) < horizon
        counts[inside] = n
        z[inside] = z[inside] ** 2 + c[inside]
    return counts


def make_mandelbrot(rng, scale):
    return mandelbrot, (int(400 * scale), int(300 * scale), 40)


# A GPT-style transformer with its weights in nested dicts, at every length from 1 to 100


def gelu(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)


def layer_norm(x, g, b, eps=1e-5):
    return g * (x - np.mean(x, axis=-1, keepdims=True)) / np.sqrt(np.var(x, axis=-1, keepdims=True) + eps) + b


def linear(x, w, b):
    return x @ w + b


def self_attention(x, qkv, projection, heads):
    future = (1 - np.tri(len(x), dtype=x.dtype)) * -1e10
    q, k, v = (np.split(part, heads, axis=-1) for part in np.split(linear(x, **qkv), 3, axis=-1))
    mixed = [softmax(q @ k.T / q.shape[-1] ** 0.5 + future) @ v for q, k, v in zip(q, k, v, strict=True)]
    return linear(np.hstack(mixed), **projection)


def next_token_logits(tokens, weights, heads):
    x = weights["tokens"][tokens] + weights["positions"][range(len(tokens))]
    for block in weights["blocks"]:
        x = x + self_attention(layer_norm(x, **block["norm_1"]), **block["attention"], heads=heads)
        x = x + linear(gelu(linear(layer_norm(x, **block["norm_2"]), **block["up"])), **block["down"])
    return (layer_norm(x, **weights["norm"]) @ weights["tokens"].T)[-1]


def at_each_length(model, tokens, weights, heads):
    return [model(tokens[:n], weights, heads) for n in range(1, len(tokens) + 1)]


def make_transformer(rng, scale, width=64):
    def matrix(rows, columns):
        return rng.normal(scale=0.1, size=(rows, columns)).astype(np.float32)

    def dense(rows, columns):
        return {"w": matrix(rows, columns), "b": matrix(1, columns)[0]}

    def norm():
        return {"g": 1 + matrix(1, width)[0], "b": matrix(1, width)[0]}

    def block():
        attention = {"qkv": dense(width, 3 * width), "projection": dense(width, width)}
        up, down = dense(width, 4 * width), dense(4 * width, width)
        return {"norm_1": norm(), "attention": attention, "norm_2": norm(), "up": up, "down": down}

    blocks = [block(), block()]
    weights = {"tokens": matrix(500, width), "positions": matrix(100, width), "blocks": blocks, "norm": norm()}
    return next_token_logits, (rng.integers(0, 500, int(100 * scale**2) + 1)[:100], weights, 4), at_each_length


# A two-layer classifier trained by Adam


class Network:
    def __init__(self, rng, sizes):
        inputs, hidden, classes = sizes
        self.params = {
            "W1": rng.normal(size=(inputs, hidden)) / np.sqrt(inputs),
            "b1": np.zeros(hidden),
            "W2": rng.normal(size=(hidden, classes)) / np.sqrt(hidden),
            "b2": np.zeros(classes),
        }
        self.m = {name: np.zeros_like(value) for name, value in self.params.items()}
        self.v = {name: np.zeros_like(value) for name, value in self.params.items()}
        self.t = 0

    def train_step(self, X, y, rate=1e-3, decay=1e-4):
        p, n = self.params, X.shape[0]
        hidden = np.maximum(0, X.dot(p["W1"]) + p["b1"])
        probabilities = softmax(hidden.dot(p["W2"]) + p["b2"])
        loss = -np.log(probabilities[np.arange(n), y]).mean()

        d_scores = probabilities.copy()
        d_scores[np.arange(n), y] -= 1
        d_scores /= n
        d_hidden = d_scores.dot(p["W2"].T)
        d_hidden[hidden <= 0] = 0
        gradients = {
            "W1": X.T.dot(d_hidden),
            "b1": d_hidden.sum(0),
            "W2": hidden.T.dot(d_scores),
            "b2": d_scores.sum(0),
        }

        self.t += 1
        for name, gradient in gradients.items():
            gradient = gradient + decay * p[name]
            self.m[name] = 0.9 * self.m[name] + 0.1 * gradient
            self.v[name] = 0.999 * self.v[name] + 0.001 * gradient**2
            p[name] -= rate * self.m[name] / (1 - 0.9**self.t) / (np.sqrt(self.v[name] / (1 - 0.999**self.t)) + 1e-8)
        return loss


def make_training(rng, scale):
    n = int(256 * scale)
    return Network.train_step, (Network(rng, (100, 128, 10)), rng.normal(size=(n, 100)), rng.integers(0, 10, n))


# Cholesky's factorisation, column by column


def cholesky(A):
    n = len(A)
    L = np.zeros_like(A)
    for j in range(n):
        L[j, j] = np.sqrt(A[j, j] - np.dot(L[j, :j], L[j, :j]))
        L[j + 1 :, j] = (A[j + 1 :, j] - L[j + 1 :, :j] @ L[j, :j]) / L[j, j]
    return L


def make_cholesky(rng, scale):
    n = int(200 * scale)
    B = rng.normal(size=(n, n))
    return cholesky, (B @ B.T + n * np.eye(n),)
