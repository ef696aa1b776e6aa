"""What `import numfuse` leaves until it is used."""

import pytest

import numfuse as nf


def test_defining_a_function_loads_no_planner_transform_or_notation(run_python):
    script = """
        import sys
        function = nf.jit(lambda x: x + 1)
        spec = nf.kernel(nf.arg("x") + 1)
        unused = "backends.planning", "dsl.transforms.sites", "dsl.spec.notation.text"
        print([name for name in unused if f"numfuse.{name}" in sys.modules])
    """
    assert run_python(script) == "[]"


def test_every_public_name_is_listed_and_found(run_python):
    script = """
        print(set(nf.__all__) <= set(dir(nf)))
        from numfuse import *
        print(vmap is nf.vmap, issubclass(TransformError, Exception))
    """
    assert run_python(script).split() == ["True"] * 3
    with pytest.raises(AttributeError, match="no attribute 'gradient'"):
        _ = nf.gradient


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("nf.jit(lambda x: nf.stop_gradient(x) * 2, strict=True)", "[0.0, 2.0, 4.0]"),
        ("nf.jit(lambda x: nf.grad(lambda y: (y * y).sum())(x) + 1, strict=True)", "[1.0, 3.0, 5.0]"),
        ("nf.grad(lambda x: (nf.stop_gradient(x) * x).sum())", "[0.0, 1.0, 2.0]"),
        ("nf.grad(lambda x: nf.vmap(lambda y: y * y)(x).sum())", "[0.0, 2.0, 4.0]"),
    ],
)
def test_a_transform_may_first_be_named_in_compiled_code(run_python, call, expected):
    assert run_python(f"print({call}(np.arange(3.0)).tolist())") == expected


def test_a_spec_may_first_be_shown_in_compiled_code(run_python):
    script = """
        spec = nf.kernel(nf.arg("x") + 1)
        show = nf.jit(lambda x: (repr(spec), (x * 2).tolist()))
        print(*show(np.arange(2.0)), *show(np.ones(2)))
    """
    assert run_python(script) == "KernelSpec((x) -> x + 1) [0.0, 2.0] KernelSpec((x) -> x + 1) [2.0, 2.0]"
