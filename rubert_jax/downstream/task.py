"""From labelled tables to a task: its labels, and its training, validation and test examples."""

import difflib
import math
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from rubert_jax.config.finetuning import FinetuneConfig
from rubert_jax.downstream.tables import Example, LabelledTable, label_key, name_rows, read_labelled
from rubert_jax.errors import RubertError
from rubert_jax.progress import log

MAX_LABELS = 1000
RARE_SHARE = 0.01  # of a commoner label's rows
HELD_SHARE, SMALL_TABLE_SHARE = 0.1, 0.2  # of a table, for validation or as the test
HELD_ROWS = (200, 5000)  # a small table gives a larger share, to near the first; none gives over the second
_URDU_SCRIPT = re.compile("[\u0621-\u064a\u0679-\u06d3]{2}")


class Task(NamedTuple):
    labels: list[str]
    train: list[Example]
    validation: list[Example]
    test: list[Example]
    seen: list[bool]  # for each test example, whether its text is also a training or validation text
    text_name: str | None  # of the training table's text column


def read_task(config: FinetuneConfig) -> Task:
    """Nothing in the test table reaches the labels, the training examples or the validation examples."""
    columns = config.text_column, config.label_column
    table = read_labelled(config.train, *columns)
    counts = _count_labels(table)
    train = _with_known_labels(table, counts)
    if config.test:
        test = _with_known_labels(read_labelled(config.test, *columns, like=table), counts)
    else:
        train, test = split_off(train, config.seed, table.name)
    if config.validation:
        validation = _with_known_labels(read_labelled(config.validation, *columns, like=table), counts)
        if sum(_repeats(test, validation)) > len(test) / 2:
            raise RubertError(
                f"{config.validation.label} holds most of the test rows, and the checkpoint must not be "
                "chosen on those: give another file, or leave --validation out"
            )
        _point_out(validation, _repeats(validation, train), config.validation.label)
    else:
        train, validation = split_off(train, config.seed, table.name)
    seen = _repeats(test, train + validation)
    _point_out(test, seen, (config.test or config.train).label)
    if (urdu := sum(bool(_URDU_SCRIPT.search(example.text)) for example in train)) > len(train) / 20:
        log.warning(
            "%s: %.0f%% of the texts hold Urdu script, which a classifier does not transliterate; "
            "`rubert transliterate` does",
            table.name,
            100 * urdu / len(train),
        )
    return Task(sorted(counts, key=_natural_order), train, validation, test, seen, table.text_name)


def split_off(examples: list[Example], seed: int, name: str) -> tuple[list[Example], list[Example]]:
    """A share of each label, which always keeps a text to train on. Copies of a text stay on one side."""
    keys = [_text_key(example.text) for example in examples]
    by_label = defaultdict(list)
    for key, example in dict(zip(keys, examples, strict=True)).items():
        by_label[example.label].append(key)
    wanted = np.clip(HELD_SHARE * len(examples), *HELD_ROWS)
    share, rng, held = min(SMALL_TABLE_SHARE, wanted / len(examples)), np.random.default_rng(seed), set()
    for texts in by_label.values():
        count = min(math.ceil(share * len(texts)), len(texts) - 1)
        held |= {texts[index] for index in rng.permutation(len(texts))[:count]}
    if not held:
        raise RubertError(f"{name} has too few different texts to set some aside: each label has one left")
    pairs = list(zip(keys, examples, strict=True))
    return [each for key, each in pairs if key not in held], [each for key, each in pairs if key in held]


def _count_labels(table: LabelledTable) -> Counter[str]:
    """The rows of each label, under its commonest spelling. A typo is no label."""
    spellings: dict[str, str] = {}
    counts: Counter[str] = Counter()
    for label, count in Counter(example.label for example in table.examples).most_common():
        counts[spellings.setdefault(label_key(label), label)] += count
    if len(counts) > min(MAX_LABELS, max(2, len(table.examples) / 2)):
        raise RubertError(
            f"{table.name} has {len(counts):,} labels in {len(table.examples):,} rows; the limit is "
            f"{MAX_LABELS:,}, with two rows each on average. Does --label-column need setting?"
        )
    counts = Counter({label: n for label, n in counts.items() if not _typo_of(label, n, counts)})
    if len(counts) < 2:
        raise RubertError(f"{table.name} has only the label {min(counts)!r}: a classifier needs two or more")
    limit = min(5, max(1, RARE_SHARE * max(counts.values())))
    if rare := [f"{label!r} ({count})" for label, count in counts.items() if count <= limit]:
        shown = ", ".join(rare[:10]) + (f" and {len(rare) - 10} more" if len(rare) > 10 else "")
        log.warning("%s: labels with so few rows that they may be typos, but are kept: %s", table.name, shown)
    return counts


def _typo_of(label: str, count: int, counts: Counter[str]) -> str | None:
    """A far commoner label that is one slip of the finger away. "Grade 3" and "unfair" are not slips."""
    key = label_key(label)
    commoner = {
        label_key(other): other
        for other, n in counts.items()
        if (count <= RARE_SHARE * n or (count == 1 and n >= 20))
        and abs(len(other) - len(label)) <= 1
        and re.findall(r"\d+|[-+]|\b\w\b", label_key(other)) == re.findall(r"\d+|[-+]|\b\w\b", key)
    }
    return next((commoner[near] for near in difflib.get_close_matches(key, commoner, 1, 0.8)), None)


def _with_known_labels(table: LabelledTable, counts: Counter[str]) -> list[Example]:
    """Labels as training spells them. Typos are left out; any other new label stays, as an error."""
    spellings = {label_key(label): label for label in counts}
    by_label = defaultdict(list)
    for example in table.examples:
        by_label[example.label].append(example)
    unknown = [label for label in by_label if label_key(label) not in spellings]
    if sum(len(by_label[label]) for label in unknown) > len(table.examples) / 2 or len(unknown) > MAX_LABELS:
        raise RubertError(
            f"{table.name} has labels such as {unknown[0]!r}, where training has "
            f"{', '.join(map(repr, list(counts)[:10]))}: use the same labels, or set --label-column"
        )
    read_as = {}
    for label, examples in by_label.items():
        where = f"{table.name}, {name_rows(examples)}"
        if spelling := spellings.get(label_key(label)):
            read_as[label] = spelling
            if spelling != label:
                log.info("%s: the label %r is read as %r", where, label, spelling)
        elif meant := _typo_of(label, len(examples), counts):
            log.warning("%s: left out, as the label %r looks like a typo of %r", where, label, meant)
        else:
            read_as[label] = label
            log.warning("%s: no training row has the label %r, so this counts as an error", where, label)
    return [each._replace(label=read_as[each.label]) for each in table.examples if each.label in read_as]


def _text_key(text: str) -> str:
    """Copies may differ in case, spacing and punctuation."""
    return " ".join(re.findall(r"\w+", text.casefold())) or text


def _repeats(examples: list[Example], others: list[Example]) -> list[bool]:
    keys = {_text_key(other.text) for other in others}
    return [_text_key(example.text) in keys for example in examples]


def _point_out(examples: list[Example], repeats: list[bool], name: str) -> None:
    if repeated := [example for example, repeat in zip(examples, repeats, strict=True) if repeat]:
        log.warning("%s: also among the training rows: %s", name, name_rows(repeated))


def _natural_order(label: str) -> tuple[float, str]:
    return (int(label) if re.fullmatch(r"[-+]?[0-9]{1,9}", label) else math.inf), label
