import random
from itertools import combinations, pairwise

import pytest

from numfuse.dsl.inspection.display.layers import BoxSize, End, Link, lay_out


@pytest.mark.parametrize("seed", range(20))
def test_links_run_downwards_and_nothing_overlaps(seed):
    rng = random.Random(seed)
    sizes = {box: BoxSize(rng.uniform(20, 200), rng.uniform(10, 60)) for box in range(rng.randint(1, 30))}
    links = [Link(End(rng.randrange(box)), End(box, rng.uniform(-5, 5))) for box in sizes if box for _ in range(2)]
    size, corners, routes = lay_out(sizes, links, gap=BoxSize(10, 10))
    areas = [(x, y, x + sizes[box].width, y + sizes[box].height) for box, (x, y) in corners.items() if box in sizes]

    for left, top, right, bottom in areas:
        assert left > -1e-9 and top >= 0 and right < size.width + 1e-9 and bottom <= size.height
    for (source, target), route in zip(links, routes, strict=True):
        assert route[0].top == corners[source.box].y + sizes[source.box].height
        assert route[-1].top == corners[target.box].y
        assert route[-1].x == pytest.approx(corners[target.box].x + sizes[target.box].width / 2 + target.shift)
        assert all(upper.bottom < lower.top for upper, lower in pairwise(route))
    passages = {(x, top, x, bottom) for route in routes for x, top, bottom in route[1:-1]}
    for a, b in combinations([*areas, *passages], 2):
        assert a[2] < b[0] or b[2] < a[0] or a[3] < b[1] or b[3] < a[1]
