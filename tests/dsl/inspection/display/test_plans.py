import re
from xml.etree import ElementTree

import numpy as np
import pytest

import numfuse as nf
from numfuse.dsl.inspection.display.groups import MOST_NODES, Stored, groups_of
from numfuse.dsl.inspection.display.plans import MOST_KERNELS

SVG = "{http://www.w3.org/2000/svg}"


def softmax(z):
    e = np.exp(z - z.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def page_of(explanation):
    """Parsing it as XML also shows that every tag is closed and all text is escaped."""
    text = explanation._repr_html_().replace("<br>", "<br/>").replace("&ensp;", " ")
    return ElementTree.fromstring(f"<page>{text}</page>")


def text_of(element):
    return "".join(element.itertext())


def groups_in(function, *args):
    explanation = nf.explain(function, *args)
    (plan,), (names,) = explanation.plans, explanation.names
    return groups_of(plan, names, MOST_KERNELS)


def titles(group):
    return [box.title for box in group.boxes.values()]


@pytest.mark.parametrize(("fuse", "outlines"), [(True, 1), (False, 5)])
def test_each_kernel_has_an_outline_a_loop_tree_and_its_source_in_a_fold(fuse, outlines):
    with nf.config(fuse=fuse):
        explanation = nf.explain(softmax, np.ones((500, 1000)))
    page = page_of(explanation)
    assert len(page.findall(f".//{SVG}rect[@class='nf-group']")) == outlines
    for card, kernel in zip(page.findall(".//div[@class='nf-kernel']"), explanation.kernels, strict=True):
        assert kernel.reason in text_of(card) and text_of(card.find("pre")) == kernel.schedule
        assert text_of(card.find("details/pre")).strip() == kernel.code.function.strip()
        assert "const" in [text_of(span) for span in card.findall("details/pre/span[@class='nf-k']")]


def test_the_page_needs_nothing_else_and_takes_the_themes_colours():
    page = page_of(nf.explain(softmax, np.ones((500, 1000))))
    tags = {element.tag.removeprefix(SVG) for element in page.iter()}
    assert not tags & {"script", "link", "img", "image", "use", "iframe", "a"}
    style = page.find("style").text
    assert "url(" not in style and "@import" not in style
    assert all(colour == "inherit" or "currentColor" in colour for colour in re.findall(r"[{;]color:([^;}]*)", style))


def test_a_stored_value_links_two_groups_and_operands_keep_their_order():
    with nf.config(fuse=False):
        first, second = groups_in(lambda a, b: b - 2 / a, np.ones(1000), np.ones(1000))
    assert titles(first)[-1] == "divide(2, ·)" and titles(second)[-2:] == ["subtract", "result 0"]
    left, right = list(second.boxes.values())[-2].operands
    assert second.boxes[left].title == "b" and right == Stored(0, list(first.boxes)[-1])


def test_the_stages_of_a_long_sum_are_one_group():
    (group,) = groups_in(lambda a: (a * a).sum(), np.ones(4_000_000))
    assert len(group.kernels) == 2


def test_the_check_of_a_reordered_chain_is_one_box():
    groups = groups_in(lambda a, b, c: a @ b @ c, np.ones((300, 20)), np.ones((20, 300)), np.ones((300, 100)))
    shown = [title for group in groups for title in titles(group)]
    assert (shown.count("matmul"), shown.count("trusted?"), shown.count("result 0")) == (2, 1, 1)
    assert "check of the rewriting" in shown and "absolute" not in shown


def test_users_text_is_escaped(tmp_path):
    path = tmp_path / '"><b>.py'
    path.write_text("def function(a):\n    return np.unique(a) * 2  # <script>&\n")
    names = {"np": np}
    exec(compile(path.read_text(), str(path), "exec"), names)
    page = page_of(nf.explain(names["function"], np.ones(1000)))
    assert "    return np.unique(a) * 2  # <script>&" in map(text_of, page.findall(".//pre[@class='nf-text']"))
    assert text_of(page.find(".//div[@class='nf-title']")) == f"function, in {path.name}"

    name = "</text><script>&"
    page = page_of(nf.explain(lambda **arrays: -arrays[name], **{name: np.ones(9)}))
    assert f"{name} float64[9]" in map(text_of, page.iter(f"{SVG}text"))


@pytest.mark.parametrize("fuse", [True, False])
def test_a_graph_of_thousands_of_nodes_makes_a_page_of_bounded_size(fuse):
    x, y = nf.args("x", "y")
    value = x
    for k in range(1000):
        value = np.sin(value) * y + k
    with nf.config(fuse=fuse):
        explanation = nf.explain(nf.kernel(value), np.ones(1000), np.ones(1000))
    page = page_of(explanation)
    assert len(page.findall(f".//{SVG}text")) <= MOST_KERNELS * (MOST_NODES + 2)
    assert len(explanation._repr_html_()) < 1_000_000
    assert ("more nodes" if fuse else "Not shown: 2,976 kernels") in text_of(page)


def write_overlapping(a):
    a[1:] += a[:-1]


def loop(a):
    for _ in range(30):
        a = a / float(a.sum())
    return a


@pytest.mark.parametrize(
    "function",
    [
        lambda a: None,
        lambda a: a.copy(),
        lambda a: np.zeros_like(a),
        lambda a: np.concatenate([a, -a]).cumsum(),
        lambda a: tuple(a + k for k in range(50)),
        lambda a: nf.jit(softmax)(nf.jit(softmax)(a)),
        lambda a: np.pad(a, 2)[np.arange(3)],
        write_overlapping,
        loop,
    ],
)
def test_unusual_plans_are_shown(function):
    explanation = nf.explain(function, np.ones((300, 300)))
    page = page_of(explanation)
    cards = len(page.findall(".//div[@class='nf-kernel']"))
    assert cards == len(explanation.kernels) or f"Not shown: {len(explanation.kernels) - cards} " in text_of(page)
