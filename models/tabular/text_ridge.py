"""A Ridge regression on the n-grams of a video's texts."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from primetime.models.base import Array, Features

_BITS = 20
_GRAMS = (1, 2, 3, 4)
_MOST_SIGMAS = 3
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def fields(features: Features) -> dict[str, Array]:
    """Return the features that hold texts, by name."""
    return {n: v for n, v in features.with_axes(2).items() if v.dtype == np.int32}


@dataclass(frozen=True)
class TextRidge:
    """A Ridge regression on the TF-IDF of hashed texts.

    For each field it keeps the hashes that occur in at least two videos, their IDF and weights.

    A term's effect may also have a slope along some numbers, so that a word can mean one thing on
    a well-liked video and another elsewhere. `scales` has each such number's mean, its spread and
    the strength of its slopes. `weights` are (terms, 1 + numbers).
    """

    terms: dict[str, Array]
    rarity: dict[str, Array]
    weights: dict[str, Array]
    scales: dict[str, Array]

    @classmethod
    def fit(
        cls,
        features: Features,
        residual: Array,
        weight: Array,
        alpha: float,
        slopes: Mapping[str, float],
    ) -> "TextRidge":
        """Fit the residuals. `slopes` names the numbers that get slopes, with their strengths."""
        from scipy.sparse import hstack

        texts, scales = fields(features), {}
        for name, slope in slopes.items():
            known = np.ma.masked_invalid(features.columns.get(name, [])).compressed()
            if slope and len(known) and known.std():
                scales[name] = np.array([known.mean(), known.std(), slope])
        factors = _factors(features, scales)
        # A video's days follow each other, and count as one row with their weights added.
        opens = np.r_[
            True,
            np.logical_or.reduce(
                [(v[1:] != v[:-1]).any(axis=1) for v in (*texts.values(), factors)]
            ),
        ]
        video = opens.cumsum() - 1
        total = np.bincount(video, weight)
        mean = np.bincount(video, weight * residual) / total
        strength = np.minimum(total / np.median(total), 1.5)
        terms, rarity, parts = {}, {}, []
        for name, codes in texts.items():
            bags = _bags(name, codes[opens])
            videos = np.bincount(bags.indices, minlength=1 << _BITS)
            terms[name] = np.flatnonzero(videos >= 2)
            rarity[name] = np.log(len(mean) / videos[terms[name]]).astype(np.float32) + 1
            parts.append(_weighted(bags, terms[name], rarity[name]))
        ends = np.cumsum([len(found) for found in terms.values()])
        solved = _solved(hstack(parts, format="csr"), factors[opens], mean, strength, alpha)
        weights = dict(zip(terms, np.split(solved, ends[:-1]), strict=True))
        return cls(terms, rarity, weights, scales)

    def parts(self, features: Features) -> dict[str, Array]:
        """Return what each text field adds to each row's prediction."""
        factors, found = _factors(features, self.scales), {}
        for name, terms in self.terms.items():
            bags = _weighted(_bags(name, features.columns[name]), terms, self.rarity[name])
            found[name] = ((bags @ self.weights[name]).reshape(factors.shape) * factors).sum(axis=1)
        return found

    def save(self, path: Path) -> None:
        arrays = {
            f"{part} {name}": v for part, found in vars(self).items() for name, v in found.items()
        }
        np.savez(path, allow_pickle=False, **arrays)

    @classmethod
    def load(cls, path: Path) -> "TextRidge":
        parts: dict[str, dict[str, Array]] = {part: {} for part in cls.__annotations__}
        with np.load(path) as arrays:
            for key, values in arrays.items():
                part, name = key.split(" ", 1)
                parts[part][name] = values
        return cls(**parts)


def _factors(features: Features, scales: dict[str, Array]) -> Array:
    """Return the (rows, 1 + numbers) factors of a term's weights: 1, then each scaled number."""
    scaled = [
        np.nan_to_num((features.columns[name] - mean) / spread).clip(-_MOST_SIGMAS, _MOST_SIGMAS)
        * strength
        for name, (mean, spread, strength) in scales.items()
    ]
    return np.column_stack([np.ones(len(features)), *scaled]).astype(np.float32)


def _solved(bags: Any, factors: Array, target: Array, weight: Array, alpha: float) -> Array:
    """Return the (terms, factors) weights of a Ridge on every product of a term and a factor.

    The products are never stored, since they would take a multiple of the texts' memory.
    """
    from scipy.sparse.linalg import LinearOperator, lsqr

    shape, root = (bags.shape[1], factors.shape[1]), np.sqrt(weight).astype(np.float32)
    if not bags.shape[1]:
        return np.zeros(shape, np.float32)
    factors = factors * root[:, None]
    products = LinearOperator(
        (len(target), shape[0] * shape[1]),
        lambda flat: (bags @ flat.astype(np.float32).reshape(shape) * factors).sum(axis=1),
        lambda errors: (bags.T @ (factors * errors.astype(np.float32)[:, None])).ravel(),
        dtype=np.float32,
    )
    solved = lsqr(products, target * root, alpha**0.5, atol=1e-3, btol=1e-3, iter_lim=80)[0]
    return np.asarray(solved, np.float32).reshape(shape)


def _bags(name: str, codes: Array) -> Any:
    """Return a sparse (rows, hashes) matrix of a title's n-grams, or of another field's words.

    Saved models know these hashes, which is why scikit-learn's HashingVectorizer is not used.
    """
    from scipy.sparse import csr_array, vstack

    chunks = []
    for some in np.array_split(codes, len(codes) // 5000 + 1):
        some = some[:, : max(int((some > 0).sum(axis=1).max(initial=0)), 1)].astype(np.uint64)
        running, hashes = np.zeros_like(some), []
        for size in _GRAMS[: some.shape[1] if name.endswith(".title") else 1]:
            last = some[:, size - 1 :]
            running = (running[:, : last.shape[1]] + last) * _MIXER
            running ^= running >> np.uint64(29)
            hashes.append(
                np.where(last > 0, (running * _MIXER >> np.uint64(64 - _BITS)).astype(np.int32), -1)
            )
        found = np.sort(np.hstack(hashes), axis=1)
        kept = (found >= 0) & (np.diff(found, axis=1, prepend=-1) != 0)
        starts = np.r_[0, kept.sum(axis=1).cumsum()].astype(np.int32)
        chunks.append(
            csr_array(
                (np.ones(starts[-1], np.float32), found[kept], starts), (len(some), 1 << _BITS)
            )
        )
    return vstack(chunks, format="csr")


def _weighted(bags: Any, terms: Array, rarity: Array) -> Any:
    """Return the TF-IDF of the known terms, with each row at unit length."""
    from sklearn.preprocessing import normalize

    known = bags[:, terms]
    known.data = rarity[known.indices]
    return normalize(known, copy=False) if len(terms) else known
