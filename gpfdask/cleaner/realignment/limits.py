"""The bounds on realignment's work, and on how far one read can affect another."""

MAX_TARGET = 500  # bases; a longer chain of indels is no target
MAX_MOVE = 200  # for either end of a read
MAX_MATE_DISTANCE = 3000
MAX_SPAN = 1000  # a read that covers more of the reference takes no part, and pins its mate
MAX_READS = 20_000  # a target with this many is abandoned
MAX_CONSENSUSES = 30


def reach(longest_span: int) -> int:
    """How far around a stretch reads and known sites must be present for its reads to be final.

    `longest_span` is the most reference that any read of the data covers.
    """
    span = min(longest_span, MAX_SPAN)
    # A read that ends up touching the stretch lay wholly this near it...
    read = MAX_MOVE + span
    # ...and its mate, whose new place it records, this near.
    mate = read + MAX_MATE_DISTANCE
    # The mate's fate depends only on the reads that overlap its one target.
    target = mate + MAX_TARGET
    # To see that the target ends there takes the indels that one more read could chain to it.
    # An insertion counts for the base on either side.
    return target + span + 1
