import html

import numpy as np
import pytest

import numfuse as nf
from numfuse.kernels.ir.ops import OPS

x, y, z = nf.args("x", "y", "z")


def latex(value):
    return value._repr_mimebundle_()["text/latex"].removeprefix(r"$\displaystyle ").removesuffix("$")


def markdown(value):
    return value._repr_mimebundle_()["text/markdown"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (z + x - x, "z + x - x"),
        (x - (y - z), r"x - \left(y - z\right)"),
        (-x / (y / z), r"-\frac{x}{\frac{y}{z}}"),
        (2 * x * 3, r"2\,x \cdot 3"),
        (2 * 3**x, r"2 \cdot {3}^{x}"),
        ((-x) ** -2, r"{\left(-x\right)}^{-2}"),
        (1e20**x, r"{\left(1 \times 10^{20}\right)}^{x}"),
        (x % y + 1, r"\operatorname{mod}\left(x, y\right) + 1"),
        ((x + y).sum(axis=1, keepdims=True) * z, r"\left(\sum_{\mathrm{axis{=}1}} \left(x + y\right)\right) \cdot z"),
        (x.T @ (y @ z), r"{x}^{\mathsf{T}} \mathbin{@} \left(y \mathbin{@} z\right)"),
        (np.sqrt(x[1:, 0]), r"\sqrt{x[\mathrm{1{:}}, 0]}"),
        (nf.arg("theta1") + nf.arg("imag") + nf.arg("a_1_"), r"\theta_{1} + \mathit{imag} + \mathit{a\_1\_}"),
    ],
    ids=repr,
)
def test_a_formula_is_typeset_as_it_was_written(expression, expected):
    assert latex(expression) == expected


def test_every_op_is_typeset_inside_other_formulas():
    for row in OPS.values():
        if row.ufunc:
            value = row.ufunc(*(x, y, z)[: row.arity])
            for formula in (value, 2 * value**2 - 1 / value):
                assert latex(formula).count("{") == latex(formula).count("}") and "x" in latex(formula), row.name


def test_the_table_lists_the_arguments_in_call_order():
    p, rate = nf.arg("p", "float32", ("n", None, 3)), nf.arg("top_rate", shape=())
    spec = nf.kernel({"scaled": p * rate}, args=(rate, x, p))
    assert latex(spec) == r"\begin{aligned}\mathrm{scaled} &= p \cdot \mathit{top}_{\mathit{rate}}\end{aligned}"
    assert html.unescape(markdown(spec)).splitlines()[-3:] == [
        "| 0 | **top_rate** | any | scalar |",
        "| 1 | **x** | any | any |",
        "| 2 | **p** | float32 | n × any × 3 |",
    ]


def test_users_text_is_not_markup():
    text = "<b>$ | `a`\n\n![a](b) \\href{c}"
    p = nf.arg("p", [(text, "f8")], (text,))
    for spec in (nf.kernel({text: p[text]}), nf.kernel({text: sum([p] * 300)})):
        shown = markdown(spec)
        assert not any(markup in shown for markup in ("<b>", "`", "![", r"\href"))
        assert shown.count("$") in (0, 2) and len(shown.splitlines()) == 5 and shown.splitlines()[-1].count("|") == 5


def test_a_formula_too_long_to_typeset_is_text():
    doubled, deep, nested = x, x, nf.kernel(x * x)
    for _ in range(60):
        doubled = doubled * doubled
    for _ in range(5000):
        deep = np.sin(deep)
    for _ in range(10):
        nested = nf.kernel(nested(nested(x)))
    wide = sum(nf.args(*(f"a{k}" for k in range(1000))))
    for value in (doubled, deep, nested, wide):
        assert list(value._repr_mimebundle_()) == ["text/markdown"]
        assert markdown(value).startswith("<code>") and len(markdown(value)) < 4000
    assert "970 more" in markdown(wide)


def test_an_expression_that_can_be_no_spec_has_only_its_repr():
    assert (x + nf.arg("x"))._repr_mimebundle_() == {}


def test_without_sympy_the_formula_is_text(run_python):
    script = """
        import html, sys
        sys.modules["sympy"] = None
        print(html.unescape(np.sin(nf.arg("x") + 1)._repr_mimebundle_()["text/markdown"]))
    """
    lines = run_python(script).splitlines()
    assert (lines[0], lines[-1]) == ("<code>sin(x + 1)</code>", "| 0 | **x** | any | any |")
