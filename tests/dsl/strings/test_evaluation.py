import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracle import assert_alike, interpreted, sample

import numfuse as nf
from numfuse.dsl.strings.parsing import FUNCTIONS, parse

GAIN = 2.0
VARIABLES = {
    "a": sample((4, 4), "f4", seed=1),
    "b": sample((4, 4), "f8", "F", seed=2),
    "i": sample((4,), "i2", seed=3),
    "h": 0.5,
    "k": 1,
}


def by_python(text):
    with np.errstate(all="ignore"):
        counting = {"count_nonzero": lambda x: np.intp(np.count_nonzero(x))}  # NumPy before 2.3 gives an int
        return eval(text, vars(np) | counting | {"__builtins__": {}}, dict(VARIABLES))


@pytest.mark.parametrize(
    "text",
    [
        "2*a + where(b > 0, b, 0)",
        "a * h - i // 2 % 3 + -a / 4",
        "(i << 2 | 1) ^ ~i >> k & +i",
        "((a < b) | (a == 1)) & (b != 2) & (a >= i) & (b <= 2)",
        "a**2 + 2**i**2 + 10**-2",
        "a - max(a, axis=1, keepdims=True) + sum(b, 0) * mean(a)",
        "sum(a * b, axis=(0, -1))",
        "cumsum(a, axis=k)[1:, ::-1] + a[:-1, None, 0] + b[..., k]",
        "a @ b.T + (a * 1j).imag + a[i % 4]",
        "\n  (round(a / 3, 1)\n + clip(a, -1, 1))  ",
        "a",
    ],
)
def test_as_numpy(text):
    with nf.config(strict=True):
        assert_alike(nf.evaluate(text, VARIABLES), by_python(text.strip()))


@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() & vars(np).keys()))
def test_each_function(name):
    operands = ("i, i" if name in ("gcd", "lcm", "ldexp") or "shift" in name or "bitwise" in name else "a, b, h").split(
        ","
    )
    text = f"{name}({', '.join(operands[: FUNCTIONS[name].operands]) if name != 'invert' else 'i'})"
    with interpreted():
        assert_alike(nf.evaluate(text, VARIABLES), by_python(text), ulps=4)


def test_complex_keeps_infinite_parts():
    assert_alike(
        nf.evaluate("complex(a, b)", a=np.ones(2), b=np.array([np.inf, 2])), np.array([complex(1, np.inf), 1 + 2j])
    )
    assert_alike(nf.evaluate("complex(1, 2) + 1"), np.complex128(2 + 2j))


def test_variables_come_from_names_then_locals_then_globals():
    x, out = np.arange(3.0), 10  # noqa: F841
    assert nf.evaluate("x * GAIN + out").tolist() == [10, 12, 14]
    assert nf.evaluate("x * GAIN", GAIN=3).tolist() == [0, 3, 6]
    assert nf.evaluate("x * GAIN", {"x": 4}, {"GAIN": 5, "x": 1}) == 20
    assert nf.evaluate("text + sin(sin)", text=1, sin=0) == 1
    with pytest.raises(KeyError, match="uses x,"):
        nf.evaluate("x", {})


def test_the_callers_locals_are_neither_kept_nor_lost():
    x = np.ones(3)
    alive = weakref.ref(x)
    nf.evaluate("x + 1")
    del x
    assert alive() is None
    scope = locals()
    nf.evaluate("1")
    assert "alive" in scope


def test_out_casting_and_order():
    x, whole = np.array([1.5, 2.5]), np.zeros(2, int)
    assert nf.evaluate("x * 3", out=x) is x and x.tolist() == [4.5, 7.5]
    with pytest.raises(TypeError):
        nf.evaluate("x", out=whole)
    with pytest.raises(TypeError):
        nf.evaluate("x", out=np.zeros(2, "f4"), casting="safe")
    assert not whole.any()
    assert nf.evaluate("x", out=whole, casting="unsafe").tolist() == [4, 7]
    assert nf.evaluate("a + 1", VARIABLES, order="F").flags.f_contiguous


def test_inside_jit_it_fuses_and_sees_changed_globals(monkeypatch):
    @nf.jit
    def function(x):
        y = x + 1  # noqa: F841
        return nf.evaluate("y * GAIN") + 1

    assert function(np.ones(3)).tolist() == [5, 5, 5]
    monkeypatch.setitem(globals(), "GAIN", 3.0)
    assert function(np.ones(3)).tolist() == [7, 7, 7]
    assert len(nf.explain(function, np.ones(3)).kernels) == 1


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        ("a +", SyntaxError, "syntax"),
        ("a; b", SyntaxError, "syntax"),
        ("open(a)", TypeError, "unknown function open"),
        ("sin(a, b)", TypeError, "sin takes 1"),
        ("sin(a, out=b)", TypeError, "option out"),
        ("sum(a, 0, axis=1)", TypeError, "option axis"),
        ("sin(a, **b)", TypeError, "option"),
        ("sin(*a)", ValueError, "not allowed"),
        ("a.__class__", ValueError, "not allowed"),
        ("a.sum()", ValueError, "bare name"),
        ("'a'", ValueError, "not allowed"),
        ("(1, 2) * 10**9", ValueError, "not allowed"),
        ("[a for a in b]", ValueError, "not allowed"),
        ("(a := 1)", ValueError, "not allowed"),
        ("a is b", ValueError, "not allowed"),
        ("None", ValueError, "not allowed"),
        ("a and b", ValueError, "write &"),
        ("not a", ValueError, "write ~"),
        ("a < b < 1", ValueError, "each comparison"),
        ("a if b else 1", ValueError, "write where"),
        ("9**9**9**9", OverflowError, "4096 bits"),
        ("(k + 1)**10**10", OverflowError, "4096 bits"),
        ("1 << 10**12", OverflowError, "4096 bits"),
        pytest.param("-" * 100_000 + "a", ValueError, "too deeply", id="deep"),
        pytest.param("a+" * 200_000 + "a", ValueError, "characters at most", id="long"),
        (b"a", TypeError, "must be a string"),
        (["a"], TypeError, "must be a string"),
    ],
)
def test_refused(text, error, message):
    with pytest.raises(error, match=message):
        nf.evaluate(text, VARIABLES)


def test_an_unknown_casting_rule_is_refused():
    with pytest.raises(ValueError, match="casting"):
        nf.evaluate("a + 1", VARIABLES, casting="kind")


def test_a_number_is_its_own_transpose():
    assert nf.evaluate("gain.T * x", gain=2, x=np.ones(2, "f4")).tolist() == [2, 2]


def test_an_order_keeps_masks_and_scalars():
    masked = np.ma.array(np.ones((2, 2)), mask=np.eye(2))
    assert nf.evaluate("x + 1", x=masked, order="F").tolist() == [[None, 2], [2, None]]
    assert type(nf.evaluate("sum(x)", x=np.ones(3), order="C")) is np.float64


def test_a_long_expression():
    with interpreted():
        assert nf.evaluate(" + ".join(["x"] * 2000), x=np.ones(2)).tolist() == [2000, 2000]


TOKENS = (
    "a b i h k 0 2 1.5 1j None ... ( ) [ ] , : . + - * ** / // % @ < == & ~ << = sin sum( where( axis T ' lambda \\ \0"
)
FORMS = ["{} + {}", "({} - {})", "{} * {}", "({}) / {}", "({} < {})", "maximum({}, {})", "where({} > 0, {}, 1)"]
FORMS += ["-{}", "abs({})", "max({}, 0)", "({})[::-1]", "({}).T", "({}) ** 2", "({} & {})", "sin({}, {})", "({}, {})"]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "i", "2", "0.5"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=8,
)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=500, derandomize=True, deadline=None)
@given(EXPRESSIONS | st.lists(st.sampled_from(TOKENS.split()), max_size=9).map(" ".join) | st.text(max_size=12))
def test_any_text_is_refused_or_means_what_python_says(text):
    try:
        variables, _ = parse(text)
    except (SyntaxError, ValueError, TypeError):
        return
    with interpreted():
        try:
            want = by_python(text.strip()) if set(variables) <= set(VARIABLES) else {}[text]
        except AttributeError as error:  # a Python number has no `.T`, but has one here
            assert error.name == "T"
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            with pytest.raises(type(error)):
                nf.evaluate(text, VARIABLES, {})
        else:
            assert_alike(np.asarray(nf.evaluate(text, VARIABLES)), np.asarray(want), ulps=4)
