"""Fifteen more programs with loops, written after the compiler."""

import math

import numpy as np
from harness.cases import case
from harness.engines import numba_parallel, numba_port, plain, project

ENGINES = {"numpy": plain, "numfuse": project, "numba": numba_port, "numba_prange": numba_parallel}


def dominant(rng, n):
    return rng.random((n, n)) + n * np.eye(n)


# Linear algebra by rows and columns


@case(lambda rng: (rng.standard_normal((200, 120)),))
def gram_schmidt(a):
    q, r = np.zeros_like(a), np.zeros((a.shape[1], a.shape[1]))
    for k in range(a.shape[1]):
        r[k, k] = np.sqrt(np.sum(a[:, k] ** 2))
        q[:, k] = a[:, k] / r[k, k]
        for j in range(k + 1, a.shape[1]):  # prange
            r[k, j] = np.sum(q[:, k] * a[:, j])
            a[:, j] -= q[:, k] * r[k, j]
    return q, r


@case(lambda rng: (rng.random((100, 110)), rng.random((110, 120))))
def triple_loop(a, b):
    c = np.zeros((a.shape[0], b.shape[1]))
    for i in range(a.shape[0]):  # prange
        for j in range(b.shape[1]):
            for k in range(a.shape[1]):
                c[i, j] += a[i, k] * b[k, j]
    return c


@case(lambda rng: (dominant(rng, 220),))
def doolittle(a):
    for i in range(len(a)):
        for j in range(i):
            a[i, j] = (a[i, j] - np.sum(a[i, :j] * a[:j, j])) / a[j, j]
        for j in range(i, len(a)):
            a[i, j] -= np.sum(a[i, :i] * a[:i, j])


# Dynamic programming


@case(lambda rng: (rng.integers(1, 60, 200), rng.random(200), 3_000))
def knapsack(weights, values, capacity):
    best = np.zeros((len(weights) + 1, capacity + 1))
    for item in range(1, len(weights) + 1):
        for room in range(capacity + 1):
            best[item, room] = best[item - 1, room]
            if weights[item - 1] <= room:
                best[item, room] = max(best[item, room], best[item - 1, room - weights[item - 1]] + values[item - 1])
    return best[-1, -1]


@case(lambda rng: (rng.standard_normal(700), rng.standard_normal(750)))
def time_warping(a, b):
    cost = np.full((len(a) + 1, len(b) + 1), np.inf)
    cost[0, 0] = 0
    for i in range(len(a)):
        for j in range(len(b)):
            cost[i + 1, j + 1] = (a[i] - b[j]) ** 2 + min(cost[i, j], cost[i, j + 1], cost[i + 1, j])
    return math.sqrt(cost[-1, -1])


@case(lambda rng: (rng.random((150, 150)),))
def shortest_paths(distance):
    for k in range(len(distance)):
        for i in range(len(distance)):
            distance[i, :] = np.minimum(distance[i, :], distance[i, k] + distance[k, :])


@case(lambda rng: (np.log(rng.random((20, 20))), np.log(rng.random((3_000, 20)))))
def viterbi(transition, evidence):
    score, came_from = evidence[0].copy(), np.zeros(evidence.shape, np.int64)
    for t in range(1, len(evidence)):
        new = np.empty_like(score)
        for state in range(len(score)):
            candidates = score + transition[:, state]
            came_from[t, state] = np.argmax(candidates)
            new[state] = candidates[came_from[t, state]] + evidence[t, state]
        score = new
    return score, came_from


# Filters along each axis


@case(lambda rng: (rng.random((600, 700), np.float32), np.float32(0.3)))
def smooth_both_ways(image, alpha):
    for i in range(image.shape[0]):  # prange
        for j in range(1, image.shape[1]):
            image[i, j] += alpha * (image[i, j - 1] - image[i, j])
    for j in range(image.shape[1]):  # prange
        for i in range(1, image.shape[0]):
            image[i, j] += alpha * (image[i - 1, j] - image[i, j])


@case(lambda rng: (rng.random((500, 500)),))
def edges(image):
    out = np.zeros_like(image)
    for i in range(1, image.shape[0] - 1):  # prange
        for j in range(1, image.shape[1] - 1):
            across = image[i - 1, j + 1] + 2 * image[i, j + 1] + image[i + 1, j + 1]
            across -= image[i - 1, j - 1] + 2 * image[i, j - 1] + image[i + 1, j - 1]
            down = image[i + 1, j - 1] + 2 * image[i + 1, j] + image[i + 1, j + 1]
            down -= image[i - 1, j - 1] + 2 * image[i - 1, j] + image[i - 1, j + 1]
            size = math.sqrt(across**2 + down**2)
            out[i, j] = size if size > 0.5 else 0.0
    return out


@case(lambda rng: (rng.standard_normal((2_000, 200)), 20))
def drawdowns(returns, window):
    out = np.zeros(returns.shape)
    for asset in range(returns.shape[1]):  # prange
        for t in range(len(returns)):
            out[t, asset] = returns[max(0, t - window) : t + 1, asset].max() - returns[t, asset]
    return out


# Convolution by slices


@case(lambda rng: (rng.random((40, 40, 8), np.float32), rng.random((16, 3, 3, 8), np.float32)))
def convolution_layer(x, filters):
    out = np.empty((x.shape[0] - 2, x.shape[1] - 2, len(filters)), x.dtype)
    for i in range(out.shape[0]):  # prange
        for j in range(out.shape[1]):
            for f in range(len(filters)):
                out[i, j, f] = max(np.sum(x[i : i + 3, j : j + 3] * filters[f]), 0)
    return out


@case(lambda rng: (rng.standard_normal(20_000), rng.standard_normal(20_000), 32))
def adaptive_filter(x, wanted, taps):
    weights, errors = np.zeros(taps), np.zeros(len(x))
    for t in range(taps, len(x)):
        recent = x[t - taps : t]
        errors[t] = wanted[t] - np.dot(weights, recent)
        weights += 0.01 * errors[t] * recent
    return weights, errors


# Solvers with a tolerance


@case(lambda rng: (rng.random(3_000), 1e-10))
def conjugate_gradient(b, tolerance):
    x, residual, direction = np.zeros_like(b), b.copy(), b.copy()
    size = np.sum(residual * residual)
    while size > tolerance:
        image = 2.001 * direction
        image[1:] -= direction[:-1]
        image[:-1] -= direction[1:]
        step = size / np.sum(direction * image)
        x += step * direction
        residual -= step * image
        previous, size = size, np.sum(residual * residual)
        direction = residual + size / previous * direction
    return x


@case(lambda rng: (rng.uniform(0, 6, 100_000), rng.uniform(0, 0.8, 100_000)))
def kepler(anomalies, eccentricities):
    out = np.empty_like(anomalies)
    for k in range(len(out)):  # prange
        angle, step = anomalies[k], 1.0
        while abs(step) > 1e-12:
            step = (angle - eccentricities[k] * np.sin(angle) - anomalies[k]) / (1 - eccentricities[k] * np.cos(angle))
            angle -= step
        out[k] = angle
    return out


def nearest_to(point, centres):
    nearest, least = 0, np.inf
    for c in range(len(centres)):
        distance = np.sum((point - centres[c]) ** 2)
        if distance < least:
            nearest, least = c, distance
    return nearest


@case(lambda rng: (rng.standard_normal((5_000, 4)) + rng.integers(0, 3, (5_000, 4)) * 4, 8))
def k_means(points, count):
    centres, labels = points[:count].copy(), np.zeros(len(points), np.int64)
    for _ in range(100):
        for p in range(len(points)):  # prange
            labels[p] = nearest_to(points[p], centres)
        sums, sizes = np.zeros_like(centres), np.zeros((count, 1))
        for p in range(len(points)):
            sums[labels[p]] += points[p]
            sizes[labels[p]] += 1
        moved = np.abs(sums / sizes - centres).max()
        centres = sums / sizes
        if moved < 1e-9:
            break
    return centres, labels
