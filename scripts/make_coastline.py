#!/usr/bin/env python3
"""Convert npm's world-atlas package into the coastline that geomatern embeds.

crates/data/assets/README.md gives the command and describes the format.
"""

import argparse
import json
import struct
import tarfile
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from pathlib import Path

Vertex = tuple[int, int]
Line = list[Vertex]

HALF_TURN = 2**15
STEPS_PER_DEGREE_OF_LATITUDE = 360


def read_arcs(package: Path) -> Iterator[Line]:
    """Yield the arcs of the 1:50m land topology, in the asset's units."""
    with tarfile.open(package) as archive:
        member = archive.extractfile("package/land-50m.json")
        assert member is not None
        topology = json.load(member)
    lon_step, lat_step = topology["transform"]["scale"]
    west, south = topology["transform"]["translate"]
    for arc in topology["arcs"]:
        columns, rows = (accumulate(steps) for steps in zip(*arc, strict=True))
        vertices = (
            quantise(west + column * lon_step, south + row * lat_step)
            for column, row in zip(columns, rows, strict=True)
        )
        yield [vertex for vertex, _ in groupby(vertices)]


def quantise(lon: float, lat: float) -> Vertex:
    """Round a place to two 16-bit integers, so that 180°E and 180°W are one."""
    x = round((lon + 180) / 180 * HALF_TURN) % (2 * HALF_TURN) - HALF_TURN
    return x, round(lat * STEPS_PER_DEGREE_OF_LATITUDE)


def is_shore(edge: tuple[Vertex, Vertex]) -> bool:
    """Tell real shores from the cuts along the dateline and round the South Pole."""
    on_dateline = all(x == -HALF_TURN for x, _ in edge)
    at_pole = all(y == -90 * STEPS_PER_DEGREE_OF_LATITUDE for _, y in edge)
    return not (on_dateline or at_pole)


def shores(arc: Line) -> Iterator[Line]:
    """Yield the stretches of an arc that are real shore."""
    for real, run in groupby(pairwise(arc), is_shore):
        if real:
            edges = list(run)
            yield [edges[0][0], *(end for _, end in edges)]


def encode(line: Line) -> bytes:
    """Pack a line as its length followed by its vertices."""
    vertices = b"".join(struct.pack("<hh", *vertex) for vertex in line)
    return struct.pack("<I", len(line)) + vertices


def main() -> None:
    """Write the asset."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", type=Path, help="world-atlas-2.0.2.tgz")
    parser.add_argument("output", type=Path, help="crates/data/assets/coastline.bin")
    arguments = parser.parse_args()
    lines = (line for arc in read_arcs(arguments.package) for line in shores(arc))
    arguments.output.write_bytes(b"".join(map(encode, lines)))


if __name__ == "__main__":
    main()
