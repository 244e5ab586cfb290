"""A small multilingual sentence encoder from the Hugging Face hub, run in NumPy.

It is a BERT of twelve layers, whose tokens' vectors are averaged. It needs no other runtime.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from primetime.features.base import Array
from primetime.runtime.errors import PrimetimeError

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
# A stored run's axes fit these weights only, so a new upload to the hub must not replace them.
REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
# The model's own limit: max_seq_length in its sentence_bert_config.json.
MOST_TOKENS = 128
WIDTH = 384
_LAYERS, _HEADS = 12, 12
_WORDS = "embeddings.word_embeddings.weight"


class Encoder:
    """A pretrained model that turns texts into vectors."""

    def __init__(self) -> None:
        try:
            from huggingface_hub import hf_hub_download
            from safetensors import safe_open
            from tokenizers import Tokenizer
        except ImportError:
            raise PrimetimeError(
                'The feature set sentences needs an extra: pip install ".[sentences]".'
            ) from None
        try:
            tokens, weights = (
                hf_hub_download(MODEL, name, revision=REVISION)
                for name in ("tokenizer.json", "model.safetensors")
            )
        except OSError:
            raise PrimetimeError(
                f"Cannot fetch {MODEL} (480 MB) from the Hugging Face hub. Check the connection."
            ) from None
        self._tokenizer = Tokenizer.from_file(tokens)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        stored: Any = safe_open(weights, "np")
        # The vocabulary is most of the file, and stays on disk.
        self._words = stored.get_slice(_WORDS)
        self._weights = {name: stored.get_tensor(name) for name in set(stored.keys()) - {_WORDS}}
        self._known: dict[tuple[str, int], Array] = {}

    def __call__(self, texts: Sequence[str], most_tokens: int = MOST_TOKENS) -> Array:
        """Return (texts, WIDTH) unit vectors, of each text's first `most_tokens` tokens.

        Every fold asks for the same titles, so the vectors are kept.
        """
        # One at a time, since a place in a batch would change how a text is rounded.
        for text in texts:
            if (text, most_tokens) not in self._known:
                *tokens, end = self._tokenizer.encode(text).ids
                self._known[text, most_tokens] = self._encode([*tokens[: most_tokens - 1], end])
        return np.array([self._known[text, most_tokens] for text in texts]).reshape(-1, WIDTH)

    def _encode(self, tokens: list[int]) -> Array:
        from scipy.special import ndtr, softmax

        length, weights = len(tokens), self._weights
        state = np.array([self._words[token] for token in tokens])
        state += weights["embeddings.position_embeddings.weight"][:length]
        state += weights["embeddings.token_type_embeddings.weight"][0]
        state = self._normalised("embeddings", state)
        for layer in (f"encoder.layer.{number}" for number in range(_LAYERS)):
            query, key, value = (
                self._dense(f"{layer}.attention.self.{part}", state)
                .reshape(length, _HEADS, -1)
                .swapaxes(0, 1)
                for part in ("query", "key", "value")
            )
            attention = softmax(query @ key.swapaxes(1, 2) / (WIDTH / _HEADS) ** 0.5, axis=-1)
            mixed = (attention @ value).swapaxes(0, 1).reshape(-1, WIDTH)
            state += self._dense(f"{layer}.attention.output.dense", mixed)
            state = self._normalised(f"{layer}.attention.output", state)
            wide = self._dense(f"{layer}.intermediate.dense", state)
            state += self._dense(f"{layer}.output.dense", wide * ndtr(wide))
            state = self._normalised(f"{layer}.output", state)
        mean = state.mean(axis=0)
        return np.asarray(mean / np.linalg.norm(mean))

    def _dense(self, name: str, values: Array) -> Array:
        return np.asarray(
            values @ self._weights[f"{name}.weight"].T + self._weights[f"{name}.bias"]
        )

    def _normalised(self, name: str, values: Array) -> Array:
        scale, shift = (self._weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        values = values - values.mean(axis=1, keepdims=True)
        return np.asarray(
            values / np.sqrt(values.var(axis=1, keepdims=True) + 1e-12) * scale + shift
        )


@cache
def encoder() -> Encoder:
    """Return the sentence encoder, downloading its files if necessary."""
    return Encoder()
