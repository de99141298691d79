"""The code tables of `ContextAns`: one for each context, which is the symbol before.

A table has 2^precision slots, shared among the symbols by their frequencies. The coder's state is
a slot. A symbol with f slots numbers them from f to 2f - 1; that number, followed by as many bits
of the stream as make it a number from 2^precision up, is the next state.
"""

import numpy as np

from gpfdask.jit import helper, kernel
from gpfdask.reads.ragged import Array

PRECISIONS = range(8, 11)  # enough slots for any byte; few enough for the processor's cache
SYMBOLS = 256
WIDTH_BITS = 6  # an entry of the decoder's table is next state << WIDTH_BITS | bits to read
CARRY_BITS = 16  # (state + the first half of a rule) >> CARRY_BITS is the bits to write
_TOP_WEIGHT = 63
_WIDTHS = np.array([number.bit_length() for number in range(2 << PRECISIONS[-1])], np.int8)


def weights_of(counts: Array) -> Array:
    """Counts as small square roots, whose rounding costs a rare symbol what it costs a common."""
    shares = counts / np.maximum(counts.max(axis=1, keepdims=True), 1)
    return np.maximum(np.sqrt(shares) * _TOP_WEIGHT + 0.5, counts > 0).astype(np.uint8)


@kernel
def fill_encoder(rules: Array, states: Array, weights: Array) -> None:
    """A rule for each symbol in each context, and each context's states, symbol by symbol."""
    slots = states.shape[1]
    frequencies, owners = np.empty(len(weights), np.int64), np.empty(slots, np.uint8)
    places = np.empty(len(weights), np.int64)
    for context in range(len(weights)):
        if not _share_slots(frequencies, owners, weights[context]):
            continue
        place = 0
        for symbol in range(len(frequencies)):
            frequency = frequencies[symbol]
            # A state sheds `width` bits to come between f and 2f - 1; the lowest shed one fewer.
            width = _WIDTHS[slots] - _WIDTHS[frequency]
            rules[symbol, context, 0] = (width << CARRY_BITS) - (frequency << width)
            rules[symbol, context, 1] = context * slots + place - frequency
            places[symbol], place = place, place + frequency
        for slot, owner in enumerate(owners):
            states[context, places[owner]] = slots + slot
            places[owner] += 1


@kernel
def fill_decoder(entries: Array, weights: Array) -> None:
    """Any weights give sound entries, so damage cannot lead the decoder out of bounds."""
    slots = entries.shape[1]
    numbers, owners = np.empty(len(weights), np.int64), np.empty(slots, np.uint8)
    for context in range(len(weights)):
        if not _share_slots(numbers, owners, weights[context]):
            continue
        for slot, symbol in enumerate(owners):
            width = _WIDTHS[slots] - _WIDTHS[numbers[symbol]]
            following = symbol * slots + (numbers[symbol] << width) - slots
            entries[context, slot] = following << WIDTH_BITS | width
            numbers[symbol] += 1


@helper
def _share_slots(frequencies: Array, owners: Array, weights: Array) -> bool:
    """Find how many slots each symbol gets, and which, unless the context never occurs."""
    total = used = commonest = 0
    for symbol in range(len(weights)):
        total += np.int64(weights[symbol]) * weights[symbol]
        used += weights[symbol] > 0
        commonest = symbol if weights[symbol] > weights[commonest] else commonest
    if used == 0:
        return False
    left = len(owners)
    for symbol, weight in enumerate(weights):
        frequencies[symbol] = weight and 1 + (len(owners) - used) * weight * weight // total
        left -= frequencies[symbol]
    frequencies[commonest] += left
    _spread(owners, frequencies)
    return True


@helper
def _spread(owners: Array, frequencies: Array) -> None:
    """Scatter each symbol's slots evenly. An odd step visits every slot once."""
    slot, step = 0, len(owners) * 5 // 8 + 3
    for symbol in range(len(frequencies)):
        for _ in range(frequencies[symbol]):
            owners[slot] = symbol
            slot = (slot + step) & (len(owners) - 1)
