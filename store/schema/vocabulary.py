"""Text as numbers: TF-IDF weights of words, pairs of words and pieces of words, and their SVD."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from ..base.arrays import Floats, Sparse
from ..base.errors import InputError, describe
from ..base.wording import option_name, quoted

# Stored models read their text through these constants: a change needs a new model format.
LONGEST_TEXT = 10_000
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}!?\p{{Extended_Pictographic}}]|[\w--{_UNSPACED}]+"
_PIECE = "#"
_PIECE_LENGTHS = (3, 4)

# In characters. Pieces help little once there is much text, and take most of the memory.
_PIECES_UP_TO, _PAIRS_UP_TO = 10_000_000, 200_000_000
_SAMPLE_CHARACTERS, _CHUNK_CHARACTERS = 20_000_000, 1_000_000
_MOST_TERMS = 100_000
_SVD_ROWS = 10_000


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """What a column of text taught at fit. No label goes into it, so all folds share it."""

    terms: pl.Series
    """Words, pairs with a space between them, and pieces after a #."""
    idf: Floats
    components: Floats
    """[width, dimensions]"""
    encoder: str = ""
    """A sentence encoder, whose vector follows the terms."""

    @staticmethod
    def fit(text: pl.Series, dimensions: int, encoder: str = "") -> "Vocabulary":
        from sklearn.utils.extmath import randomized_svd

        text = text.drop_nulls().shuffle(seed=0)
        sizes = _sizes(text).cumsum()
        total, sample = sizes[-1] if len(text) else 0, text.filter(sizes <= _SAMPLE_CHARACTERS)
        found = (
            _terms(chunk, total <= _PAIRS_UP_TO, total <= _PIECES_UP_TO).unique()["term"]
            for chunk in _chunks(sample)
        )
        counts = pl.concat(terms.value_counts() for terms in found).group_by("term").sum()
        shared = counts.filter(pl.col("count") > 1)
        kept = shared.sort("count", "term", descending=[True, False]).head(_MOST_TERMS)
        idf = np.log((1 + len(sample)) / (1 + kept["count"].to_numpy())) + 1
        plain = Vocabulary(kept["term"], idf.astype(np.float32), np.zeros((0, 0)), encoder)
        weights = plain.weigh(sample.head(_SVD_ROWS))
        rank = min(dimensions, *weights.shape)
        axes = randomized_svd(weights, rank, random_state=0)[2] if rank else weights[:0].toarray()
        return replace(plain, components=np.ascontiguousarray(axes.T, np.float32))

    def weigh(self, text: pl.Series, *, as_words: bool = False) -> Sparse:
        """[rows, width]. Each row depends on its own text alone.

        With `as_words`, each cell is a word of a longer text: it gets its terms, at no unit length.
        """
        from scipy import sparse

        parts = [self._weigh(chunk, as_words) for chunk in _chunks(text)]
        return sparse.vstack(parts, format="csr")

    def compact(self, weights: Sparse) -> Floats:
        """[rows, dimensions], of unit length; zero for a text with no known term."""
        points = np.asarray(weights @ self.components, np.float64)
        return np.asarray(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-9))

    def to_table(self) -> pl.DataFrame:
        padding = len(self.components) - len(self.terms)
        terms = self.terms.extend_constant(None, padding)
        columns = {"term": terms, "idf": np.pad(self.idf, (0, padding))}
        return pl.DataFrame(columns | {f"axis_{n}": a for n, a in enumerate(self.components.T)})

    @staticmethod
    def from_table(table: pl.DataFrame, encoder: str) -> "Vocabulary":
        terms, axes = table["term"].drop_nulls(), table.drop("term", "idf")
        components = axes.to_numpy(order="c").reshape(len(table), axes.width)
        return Vocabulary(terms, table["idf"].head(len(terms)).to_numpy(), components, encoder)

    def _weigh(self, text: pl.Series, as_words: bool) -> Sparse:
        from scipy import sparse

        is_piece = self.terms.str.starts_with(_PIECE).to_numpy()
        has_pairs = bool(self.terms.filter(~is_piece).str.contains(" ").any())
        known = self.terms.to_frame("term").with_row_index("column")
        found = _terms(text, has_pairs, bool(is_piece.any())).join(known, on="term")
        places = (
            found["row"].to_numpy().astype(np.int32),
            found["column"].to_numpy().astype(np.int32),
        )
        ones = np.ones(len(found), np.float32)
        weights = sparse.csr_array((ones, places), shape=(len(text), len(self.terms)))
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        if as_words:
            return weights
        # Words and pieces count alike, though a text has many more pieces.
        rows = np.repeat(np.arange(len(text)), np.diff(weights.indptr))
        blocks = 2 * rows + is_piece[weights.indices]
        squares = np.bincount(blocks, np.square(weights.data)) * (1 + is_piece.any())
        weights.data /= np.sqrt(squares).astype(np.float32)[blocks]
        if not self.encoder:
            return weights
        meanings = np.array([_embed(self.encoder, cell) for cell in [None, *text]])[1:]
        return sparse.hstack([weights, sparse.csr_array(meanings)], format="csr")


def words_in(text: pl.Series) -> pl.DataFrame:
    """`row` and `term` for each word, in order. In scripts without spaces a letter is a word."""
    plain = text.str.slice(0, LONGEST_TEXT).str.normalize("NFKC").str.to_lowercase()
    words = plain.str.extract_all(_WORD).to_frame("term").with_row_index("row")
    return words.explode("term").drop_nulls()


def _terms(text: pl.Series, pairs: bool, pieces: bool) -> pl.DataFrame:
    words, row, term = words_in(text), pl.col("row"), pl.col("term")
    found = [words]
    if pairs:
        found.append(words.with_columns(term + " " + term.shift(-1)).filter(row == row.shift(-1)))
    for length in _PIECE_LENGTHS if pieces else ():
        starts = pl.int_ranges(term.str.len_chars().cast(pl.Int64).clip(0, 30) + 3 - length)
        spread = words.with_columns(start=starts).explode("start").drop_nulls()
        piece = _PIECE + (" " + term + " ").str.slice(pl.col("start"), length)
        found.append(spread.select(row, term=piece))
    return pl.concat(found)


def _sizes(text: pl.Series) -> Any:
    return text.str.len_chars().fill_null(0).cast(pl.Int64).clip(0, LONGEST_TEXT).to_numpy()


def _chunks(text: pl.Series) -> Iterator[pl.Series]:
    starts = np.flatnonzero(np.diff(_sizes(text).cumsum() // _CHUNK_CHARACTERS)) + 1
    for start, end in pairwise([0, *starts.tolist(), len(text)]):
        yield text[start:end]


@lru_cache(maxsize=2 * _SVD_ROWS)
def _embed(name: str, text: str | None) -> Floats:
    if text is None:
        return np.zeros_like(_embed(name, ""))
    # One text at a time: in a batch, the others' padding would change its last digits.
    vector = load_encoder(name).encode(text, normalize_embeddings=True, show_progress_bar=False)
    return np.asarray(vector, np.float32)


@cache
def load_encoder(name: str) -> Any:
    """A sentence encoder from the Hugging Face hub or a folder. None of its own code is run."""
    try:
        from sentence_transformers import SentenceTransformer
        from transformers.utils.logging import disable_progress_bar
    except ImportError as error:
        raise InputError(
            f"{option_name('embed', name)} needs an extra. In a clone: pip install '.[embed]'."
        ) from error
    disable_progress_bar()
    try:
        return SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:
        raise InputError(
            f"Cannot load the sentence encoder {quoted(name)} ({describe(error)}). Give a model's "
            "name on the Hugging Face hub, or its folder."
        ) from error
