"""The baseline that a fine-tuned BERT should beat: TF-IDF and logistic regression. It needs scikit-learn.

python benchmarks/tfidf.py TRAIN TEST
"""

import sys

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline, make_union

from rubert_jax.config.source import Source
from rubert_jax.downstream.tables import read_labelled


def main() -> None:
    train, test = (read_labelled(Source(path=path), None, None).examples for path in sys.argv[1:])
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    letters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), min_df=2, sublinear_tf=True)
    regression = LogisticRegression(class_weight="balanced", max_iter=1000)
    model = make_pipeline(make_union(words, letters), regression)
    model.fit([each.text for each in train], [each.label for each in train])
    guesses = model.predict([each.text for each in test])
    print(f"macro-F1 {f1_score([each.label for each in test], guesses, average='macro'):.3f}")


if __name__ == "__main__":
    main()
