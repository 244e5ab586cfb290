"""Keywords of titles and descriptions, by TF-IDF and TextRank, widened with Word2Vec."""

import logging
import warnings
from datetime import datetime
from typing import Any

import polars as pl

from primetime.features.videos.base import Features, State, VideoBuilder, Videos, numbers

KEYWORDS, SIMILAR, LIKENESS = 100, 3, 0.8
# jieba's TextRank tags parts of speech in Python, so it reads only the latest texts.
_RANKED_LETTERS, _LEARNED_TEXTS, _LETTERS_A_TEXT = 40_000, 20_000, 200
# Words of the platform, which say nothing of a video.
_STOP = {
    "http",
    "https",
    "www",
    "com",
    "bilibili",
    "youtube",
    "视频",
    "up",
    "bgm",
    "大家",
    "一个",
    "我们",
}


class Keywords(VideoBuilder):
    """A builder of how often each keyword, or a similar word, occurs. See its table `keywords`."""

    needs = ("title",)

    def fit(self, data: Videos, cutoff: datetime) -> State:
        from gensim.models import Word2Vec

        analyse, cut = _jieba()
        found = []
        for field in sorted(data.has & {"title", "description"}):
            texts = _plain(data.videos[field]).drop_nulls().tail(_LEARNED_TEXTS).to_list()
            sentences = [[word for word in cut(text) if word.isalpha()] for text in texts]
            latest = "\n".join(texts)
            ranked = analyse.textrank(latest[-_RANKED_LETTERS:], KEYWORDS)
            frequent = analyse.extract_tags(latest[-5 * _RANKED_LETTERS :], KEYWORDS)
            model = Word2Vec(vector_size=32, min_count=5, sg=1, epochs=3, seed=self.seed, workers=1)
            model.build_vocab(sentences)
            if len(model.wv):
                model.train(sentences, total_examples=len(sentences), epochs=model.epochs)
            for keyword in sorted(
                {word for word in {*ranked, *frequent} - _STOP if word.isalpha()}
            ):
                near = model.wv.most_similar(keyword, topn=SIMILAR) if keyword in model.wv else []
                like = [word for word, cosine in near if cosine >= LIKENESS and len(word) > 1]
                found.append((field, keyword, " ".join(like)))
        schema = dict.fromkeys(["field", "keyword", "similar"], pl.String)
        return {"keywords": pl.DataFrame(found, schema, orient="row")}

    def transform(self, state: State, data: Videos, cutoff: datetime) -> Features:
        def occurrences(field: str, words: list[str]) -> pl.Expr:
            # Chinese has no word boundaries to look for.
            spelled = (word if max(word) >= "\u3000" else rf"\b{word}\b" for word in words)
            return pl.col(field).str.count_matches("|".join(spelled)).fill_null(0)

        texts = data.videos.select(
            "video", *(_plain(data.videos[f]) for f in ("title", "description"))
        )
        columns = (
            occurrences(field, [keyword, *similar.split()]).alias(f"{field}_{keyword}")
            for field, keyword, similar in state["keywords"].rows()
        )
        return numbers(data, data.by_row(texts.select("video", *columns)))


def _plain(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().str.replace_all(r"https?://\S+", " ").str.head(_LETTERS_A_TEXT)


def _jieba() -> tuple[Any, Any]:
    with warnings.catch_warnings(action="ignore"):
        import jieba.analyse

    jieba.setLogLevel(logging.ERROR)
    # Its cache would be a file with a fixed name in the shared temporary folder.
    if not jieba.dt.initialized:
        jieba.dt.FREQ, jieba.dt.total = jieba.dt.gen_pfdict(jieba.dt.get_dict_file())
        jieba.dt.initialized = True
    return jieba.analyse, jieba.cut
