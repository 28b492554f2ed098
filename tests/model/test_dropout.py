import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from rubert_jax.model.dropout import Dropout

SHAPE = (8, 128, 256)
# Five standard errors of a correlation between independent masks.
CHANCE = 5 / np.sqrt(np.prod(SHAPE))


def generator(step=0, first_row=0, rate=0.1):
    key = jax.random.fold_in(jax.random.key(0), step)
    return Dropout.for_rows(key, first_row + jnp.arange(SHAPE[0]), rate)


def kept(dropout):
    return np.asarray(dropout(jnp.ones(SHAPE))) > 0


def correlation(a, b):
    return abs(np.corrcoef(a.ravel(), b.ravel())[0, 1])


@pytest.mark.parametrize("rate", [0.01, 0.1, 0.5])
def test_it_drops_at_its_rate_and_keeps_the_mean(rate):
    dropped = np.asarray(generator(rate=rate).at(0)(jnp.ones(SHAPE)))
    assert (dropped == 0).mean() == pytest.approx(rate, abs=CHANCE * np.sqrt(rate * (1 - rate)))
    assert dropped.max() == pytest.approx(1 / (1 - rate))


def test_masks_are_independent_across_steps_layers_places_and_devices():
    masks = [
        kept(generator(step, device * SHAPE[0]).at(layer).at(place))
        for step, device, layer, place in itertools.product(range(2), repeat=4)
    ]
    assert max(correlation(a, b) for a, b in itertools.combinations(masks, 2)) < CHANCE


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_mask_is_independent_of_itself_shifted(axis):
    mask = kept(generator().at(0))
    assert max(correlation(mask, np.roll(mask, shift, axis)) for shift in (1, 2, 3, 4)) < CHANCE


def test_a_rows_mask_depends_on_its_place_in_the_global_batch_alone():
    assert (kept(generator(first_row=0))[3:] == kept(generator(first_row=3))[:-3]).all()
