"""Kernel entries between points, a small tile at a time: summed with weights, or stored.

A tile is `HEIGHT` streamed rows by one strip. It never leaves the L1 cache.
"""

from typing import NamedTuple

from dualgap.core.arrays import Floats, Indices, Matrix, RealMatrix, RealVector, UInt32Vector
from dualgap.core.compiled import compiled, inlined, leaf
from dualgap.core.rows import extent, prefetch, unsigned
from dualgap.kernels.loops.panels import Panel, load_panel, unload_panel
from dualgap.kernels.loops.registers import add_scaled, lanes_of, multiply_dense, multiply_sparse
from dualgap.kernels.loops.source import Source, finish_row, mask_words
from dualgap.kernels.request import Placement, Request, first_segment

HEIGHT = 24
_AT_ONCE = 6  # dense rows whose sums fit in the registers
SPARE_STRIPS = 3 * HEIGHT + _AT_ONCE
"""The strip widths of memory that a tile, its sums and two mirror images take."""


class Scratch(NamedTuple):
    """Room for a panel of `capacity` rows, and `SPARE_STRIPS`."""

    memory: RealVector
    slots: UInt32Vector
    capacity: int


@compiled
def add_products(
    left: Source,
    right: Source,
    request: Request,
    weights: RealMatrix,
    first: int,
    last: int,
    sums: Matrix,
    mirrored: Matrix,
    scratch: Scratch,
) -> None:
    """Add `weights @ K[rows, columns].T` to `sums`, for the request's rows `first` up to `last`.

    If the request is symmetric, the entries above the diagonal are left out. Their mirror images
    stand in for them, and are added to `mirrored`. There may then be two rows of weights at most.
    """
    rows, columns, row_bounds, column_bounds, is_symmetric = request
    lanes, segment = lanes_of(weights), first_segment(request, first)
    while first < last:
        stop = min(first + scratch.capacity, last, row_bounds[segment + 1])
        start, end = column_bounds[segment], column_bounds[segment + 1]
        if start < end and first < stop:
            panel = load_panel(left, rows[first:stop], scratch.memory, scratch.slots)
            shift = start - row_bounds[segment]  # from a row's place to its place as a column
            tile, images = panel.rest, panel.rest[(HEIGHT + _AT_ONCE) * lanes :]
            if is_symmetric:
                images[: 2 * HEIGHT * lanes] = 0
            for top in range(start, min(end, stop + shift) if is_symmetric else end, HEIGHT):
                for ahead in columns[top + HEIGHT : min(top + 2 * HEIGHT, end)]:
                    prefetch(right.rows, ahead)
                for at in range(first, stop, lanes):
                    live, bottom = min(lanes, stop - at), min(top + HEIGHT, end)
                    bottom = min(bottom, at + live + shift) if is_symmetric else bottom
                    if top >= bottom:
                        continue
                    _compute_tile(right, columns[top:bottom], left, panel, at - first)
                    _add_tile(tile, weights, top, bottom - top, sums, at, live)
                    if is_symmetric and at + shift < end:
                        width, height = (
                            min(live, end - at - shift),
                            min(bottom - shift, at) - (top - shift),
                        )
                        _add_images(tile, weights, at + shift, width, height, images)
                if is_symmetric:
                    _flush_images(images, top - shift, min(HEIGHT, end - top), mirrored)
            unload_panel(left.rows, panel)
        segment += stop == row_bounds[segment + 1]
        first = stop


@compiled
def write_entries(
    left: Source,
    right: Source,
    placement: Placement,
    first: int,
    last: int,
    only_mirrored: bool,
    table: RealMatrix,
    scratch: Scratch,
) -> None:
    """Write the placement's columns `first` up to `last` into `table`."""
    rows, columns, top, offset, mirror = placement
    lanes, is_triangle = lanes_of(table), mirror and top == offset and not only_mirrored
    for start in range(first, last, scratch.capacity):
        stop = min(start + scratch.capacity, last)
        panel = load_panel(right, columns[start:stop], scratch.memory, scratch.slots)
        tile = panel.rest
        for row in range(0, stop if is_triangle else len(rows), HEIGHT):
            streamed = rows[row : row + HEIGHT]
            for ahead in rows[row + HEIGHT : row + 2 * HEIGHT]:
                prefetch(left.rows, ahead)
            for at in range(start, stop, lanes):
                live = min(lanes, stop - at)
                above = streamed[: max(at + live - row, 0)] if is_triangle else streamed
                _compute_tile(left, above, right, panel, at - start)
                if not only_mirrored:
                    for i in range(len(above)):
                        target, entries = table[top + row + i, offset + at :], tile[i * lanes :]
                        for k in range(live):
                            target[k] = entries[k]
                if mirror:
                    height = min(len(above), at - row) if is_triangle else len(above)
                    for k in range(live):
                        target = table[offset + at + k, top + row :]
                        for i in range(height):
                            target[i] = tile[unsigned(i * lanes + k)]
        unload_panel(right.rows, panel)


@leaf
def _compute_tile(
    source: Source, streamed: Indices, packed: Source, panel: Panel, first: int
) -> None:
    """Write to `panel.rest` the kernel between `streamed` and the strip at member `first`."""
    rows, tile, lanes = source.rows, panel.rest, lanes_of(panel.rest)
    members, strip = panel.members[first : first + lanes], panel.strips[first * panel.depth :]
    if rows.is_dense:
        _multiply_dense_tile(source, streamed, strip, len(members), tile)
    else:
        for i in range(len(streamed)):
            first_entry, last_entry = extent(rows, streamed[i])
            values, indices = (
                rows.values[first_entry:last_entry],
                rows.indices[first_entry:last_entry],
            )
            multiply_sparse(values, indices, panel.slots, strip, tile[i * lanes :])
    norms = panel.norms[first:]
    for i in range(len(streamed)):
        products = tile[i * lanes : i * lanes + len(members)]
        finish_row(source, streamed[i], packed, members, norms, products)


@inlined
def _multiply_dense_tile(
    source: Source, streamed: Indices, strip: Floats, live: int, tile: Floats
) -> None:
    """Take `_AT_ONCE` rows at a time, and skip the features at which they are all 0."""
    d, last, lanes = source.rows.n_features, len(streamed) - 1, lanes_of(tile)
    words = mask_words(d)
    for word in range(0, words, 2):
        values, features = source.rows.values[64 * word :], strip[64 * word * lanes :]
        for i in range(0, len(streamed), _AT_ONCE):
            group = (
                streamed[unsigned(i)],
                streamed[unsigned(min(i + 1, last))],
                streamed[unsigned(min(i + 2, last))],
                streamed[unsigned(min(i + 3, last))],
                streamed[unsigned(min(i + 4, last))],
                streamed[unsigned(min(i + 5, last))],
            )
            low = high = unsigned(0)
            for row in group:
                low |= source.masks[unsigned(row * words + word)]
                high |= source.masks[unsigned(row * words + word + 1)]
            firsts = (
                d * group[0],
                d * group[1],
                d * group[2],
                d * group[3],
                d * group[4],
                d * group[5],
            )
            multiply_dense(values, firsts, (low, high), features, live, word > 0, tile[i * lanes :])


@inlined
def _add_tile(
    tile: Floats, weights: Floats, top: int, height: int, sums: Floats, at: int, live: int
) -> None:
    """Add `weights[:, top:][:height] @ tile` to `sums[:, at:]`. The tile serves as a strip."""
    lanes, (outputs, step) = lanes_of(tile), weights.shape
    partial, done, used = tile[HEIGHT * lanes :], 0, (unsigned((1 << height) - 1),)
    while done < outputs:
        row, count = (
            weights[done],
            _AT_ONCE if done + _AT_ONCE <= outputs else min(outputs - done, 2),
        )
        if count == 1:
            multiply_dense(row, (top,), used, tile, live, False, partial)
        elif count == 2:
            multiply_dense(row, (top, top + step), used, tile, live, False, partial)
        else:
            firsts = top, top + step, top + 2 * step, top + 3 * step, top + 4 * step, top + 5 * step
            multiply_dense(row, firsts, used, tile, live, False, partial)
        for output in range(count):
            target, terms = sums[done + output, at:], partial[output * lanes :]
            for k in range(live):
                target[k] += terms[k]
        done += count


@inlined
def _add_images(
    tile: Floats, weights: Floats, first: int, width: int, height: int, images: Floats
) -> None:
    """Add the corner of `tile`, with each lane times its column of `weights[:, first:]`."""
    lanes = lanes_of(tile)
    for output in range(len(weights)):
        own, image = weights[output, first:], images[output * HEIGHT * lanes :]
        if width == lanes:
            add_scaled(tile, max(height, 0), own, image)
            continue
        for i in range(height):
            target, entries = image[i * lanes :], tile[i * lanes :]
            for k in range(width):
                target[k] += own[k] * entries[k]


@inlined
def _flush_images(images: Floats, top: int, height: int, mirrored: Floats) -> None:
    """Move the sum of each row of `images` to `mirrored[:, top:]`."""
    lanes = lanes_of(images)
    for output in range(len(mirrored)):
        for i in range(height):
            row, total = images[(output * HEIGHT + i) * lanes :], 0.0
            for k in range(lanes):
                total += row[k]
                row[k] = 0
            mirrored[output, top + i] += total
