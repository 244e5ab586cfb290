"""Titles, tags and descriptions as numbers, in any language. Models learn what those mean."""

from datetime import datetime

import numpy as np
import polars as pl
import xxhash

from primetime.features.base import Array
from primetime.features.videos.base import Features, State, VideoBuilder, Videos

LENGTH = 100
_NOISE = r"https?://\S+|www\.\S+|\S+@\S+|<[^>]*>|&\w+;|\\n"
# Chinese and Japanese have no spaces, so their words are taken two characters at a time.
_WORD = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,2}|[[\p{L}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]{2,}"
)


class Text(VideoBuilder):
    """A builder of texts as codes, padded with 0.

    `title` holds its characters. The other texts hold hashes of their first words.
    """

    seeded = False
    always_drifts = ("",)

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        videos = data.videos
        titles = videos["title"].fill_null("").str.to_lowercase().to_list()
        columns = {"title": np.array(titles, f"<U{LENGTH}").view(np.int32).reshape(-1, LENGTH)}
        if "tags" in data.has:
            columns["tags"] = _hashed(words(videos["tags"].list.join(" ")), LENGTH)
        if "description" in data.has:
            columns["description"] = _hashed(words(videos["description"]), LENGTH)
        place = np.searchsorted(videos["video"], data.rows["video"])
        return Features(data.users, {name: codes[place] for name, codes in columns.items()})


class Phrases(VideoBuilder):
    """A builder of the title's words, numbers and signs, alone and in pairs, as hashes.

    A series or a channel shows in these where the title's characters are too short a clue.
    """

    needs = ("title",)
    seeded = False
    always_drifts = ("",)

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        titles = data.rows["title"].fill_null("").str.to_lowercase()
        tokens = titles.str.extract_all(rf"{_WORD}|\d+|\S").list.head(LENGTH // 2)
        pairs = tokens.list.eval((pl.element().shift() + " " + pl.element()).drop_nulls())
        return Features(data.users, {"words": _hashed(tokens.list.concat(pairs), LENGTH)})


class Identity(VideoBuilder):
    """A builder of the channel and the category, each as a text of one word."""

    needs = ("channel",)
    seeded = False
    always_drifts = ("",)

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        names = sorted(data.has & {"channel", "category"})
        lists = data.rows.select(pl.concat_list(name).list.drop_nulls() for name in names)
        return Features(data.users, {column.name: _hashed(column, 1) for column in lists})


def words(texts: pl.Series) -> pl.Series:
    """Split texts into words, dropping links, addresses, markup, digits and punctuation."""
    return (
        texts.fill_null("").str.to_lowercase().str.replace_all(_NOISE, " ").str.extract_all(_WORD)
    )


def _hashed(lists: pl.Series, length: int) -> Array:
    """Return the words' hashes. Saved models rely on them, so the hash must never change."""
    lists = lists.list.head(length)
    sizes, flat = lists.list.len().to_numpy(), lists.explode().drop_nulls()
    known = flat.unique()
    hashes = pl.Series(
        [xxhash.xxh32_intdigest(word.encode()) >> 1 | 1 for word in known], dtype=pl.Int32
    )
    codes = np.zeros((len(lists), length), np.int32)
    codes[np.arange(length) < sizes[:, None]] = flat.replace_strict(
        known, hashes, return_dtype=pl.Int32
    ).to_numpy()
    return codes
