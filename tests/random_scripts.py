"""Seeded random scripts: a Python function with helpers and state, then calls of it with changes in between.

A script is source, so a failure can be pasted into a test. Its numbers are whole and are kept small, so that every sum
is exact in any order. Nothing keeps it from raising errors.
"""

import re
from random import Random
from textwrap import indent
from typing import NamedTuple

PRELUDE = """
class Model:
    bias = 1

    def __init__(self, w):
        self.w, self.k, self.seen = w, 2, []

    @property
    def doubled(self):
        return self.w * 2

    def __call__(self, x):
        self.k = (self.k + 1) % 3
        return x + self.bias

    def __enter__(self):
        self.seen.append("enter")
        return self.w

    def __exit__(self, kind, error, traceback):
        self.seen.append(kind and kind.__name__)
        return self.k == 2 and kind is not None

class Shifted(Model):
    def __call__(self, x):
        return super().__call__(x) - self.w

class Slotted:
    __slots__ = ("w", "k")

Pair = namedtuple("Pair", "first second")

def each_of(*values):
    for value in values:
        yield value

def fresh(seed):
    return sample(SHAPE, DTYPE, LAYOUT, seed)

def renew(seed):
    global A, B, TABLE
    A, B, TABLE, MODEL.w, OTHER.w, SLOTTED.w, PARAMS["w"], *ITEMS[:] = map(fresh, range(seed, seed + 9))

SHAPE, DTYPE, LAYOUT, N, S, SCALE, COUNT, FLAG = (4,), "f8", "C", 2, 1.0, 2, 0, True
MODEL, OTHER, SLOTTED, PARAMS, ITEMS, NUMBERS = Model(0), Shifted(0), Slotted(), {"k": 1}, [], [1, 0, 2]
SLOTTED.k, HISTORY, RESULTS, rng = 1, [], [], np.random.default_rng(0)
renew(0)
GIVEN = PARAMS
"""
PARAMETERS = "a, b, n, s, model, items, params"

# A grammar. `<kind>` stands for one of that kind's forms, and `<block>` for some statements. Near the greatest depth,
# only a kind's first string of forms is used.
_FORMS = {
    "name": ["a; b; a; b; c; d"],
    "place": ["<name>; <name>; <name>; model.w; OTHER.w; TABLE; params['w']; items[0]; items[-1]; SLOTTED.w"],
    "counter": ["n; i; i; model.k; OTHER.k; COUNT; params['k']; PARAMS['k']; NUMBERS[0]; SLOTTED.k"],
    "digit": ["0; 1; 1; 2; 2; 3"],
    "array": [
        "<place>",
        """(<array> + <array>); (<array> - <number>); (<array> * <array> % 7); (<number> * <array> % 5); -<array>;
        np.maximum(<array>, <array>); np.where(<array> > <number>, <array>, <number>); abs(<array>); <array>[::-1];
        (<array> + <array>); (<array> - <array>); np.cumsum(<array> % 3, axis=-1); np.roll(<array>, <int>);
        np.sort(<array>); <array>.copy(); np.asarray(<array>); <array>.astype(float); <array>[...]; model.doubled;
        model(<array>); OTHER(<array>); (<array> if <test> else <array>); <call>; <call>; np.zeros_like(<array>);
        (<array> + rng.integers(0, 3, a.shape)); sum(<arrays>); <arrays>[<digit> - 1]; np.stack(<arrays>).max(0);
        (lambda x, y=<array>: x - y)(<array>); Pair(<array>, <array>).second; params.get('extra', <array>);
        np.clip(<array>, -1, <int>); (<array> + np.arange(a.shape[-1])); Model(<array>)(<array>);
        (<array> // <int>); (<array> - <array>.max(-1, keepdims=True)); items[<int>];
        np.concatenate([<array>[len(a) // 2 :], <array>[: len(a) // 2]]); <array>.reshape(-1).reshape(a.shape)""",
    ],
    "arrays": [
        "items; [<place>, <place>]",
        """[x + <number> for x in <arrays>]; [<array> * k % 3 for k in range(1, <int> + 2)]; (<array>, <array>);
        [x - y for x, y in zip(<arrays>, <arrays>)]; [<array>, *<arrays>]; list(each_of(<array>, <array>));
        [x for x in <arrays> if x.sum() > <int>]; items[::-1]; list(map(abs, <arrays>));
        list({k: x * k for k, x in enumerate(<arrays>)}.values())""",
    ],
    "int": [
        "<digit>; <digit>; <counter>; <counter>; SCALE; model.bias",
        """(<int> + <int>) % 3; len(items); len(HISTORY) % 3; a.ndim; int(<array>.sum()) % 3; NUMBERS[<int>];
        int(rng.integers(3)); (4 // <int>); min(<int>, <int>); sum(NUMBERS) % 4; len(params); NUMBERS[-1];
        len(a) % 3; (a.size > 4) + 1; len(<array>[2::2]) % 4""",
    ],
    "number": [
        "<int>; s; t",
        """<int>; (<array>.sum() % 5); <array>.max(); float(<array>.min()); (<number> * <number> % 5);
        <array>.ravel()[<int>]; (<number> - <number>); max(<number>, <number>); (<array> > 0).sum()""",
    ],
    "test": [
        "FLAG; <int> > 1; <place>.sum() > 0; <place>[0].max() > 1",
        """<number> > <number>; (<array> > <int>).any(); not <test>; (<test> and <test>); (<test> or <test>);
        <place> is <place>; 'extra' in params; model is OTHER; <int> in NUMBERS; isinstance(s, float); items;
        rng.random() < 0.5; hasattr(model, 'last'); <array>.dtype == np.float64; params is PARAMS; <int> == <int>""",
    ],
    "error": ["ValueError; KeyError; IndexError; ZeroDivisionError; Exception; Exception; (LookupError, TypeError)"],
    "manager": ["model; OTHER as d; suppress(<error>); np.errstate(all='ignore'); np.errstate(divide='raise')"],
    "statement": [
        """<place> = <array> % 11; <name> = <array> % 11; <name> = <array> % 11 - 5; <name> = <place>;
        <place> += <array> % 3; <place> -= <int>; <place>[<int>] = <number> % 7; <place>[1:] = <array>[:-1] % 9;
        <name>[<name> > <int>] = <int>; np.subtract(<array> % 5, 1, out=<place>); <place>[...] = <array> % 7;
        <name>, <name> = <place>, <place>; <name> = <place>[::-1]; t = <number> % 7; t += <int>; s = <number> % 3;
        <counter> = <int>; <counter> = (<counter> + 1) % 3; model.last = <array>; params['extra'] = <array> % 5;
        HISTORY.append(<number>); HISTORY.append(<array>); model.seen.append(<int>); params.pop('extra', None);
        items.append(<array> % 5); items.reverse(); NUMBERS.append(<int>); c, *_, d = <arrays>; SCALE = <int>;
        log.info('%d', <number>); log.info('here'); log.debug('%s', <array>); rng.shuffle(<name>); Model.bias = <int>;
        assert <test> or <test>; items[:] = items[-2:]; FLAG = not FLAG; model = OTHER; <call>; <leave>; <leave>""",
        """if <test>:<block>; if <test>:<block>|else:<block>; if <test>:<block>|elif <test>:<block>|else:<block>;
        for i in range(<int>):<loop>; for i in range(<digit>):<loop>|else:<block>; for d in tuple(<arrays>):<loop>;
        for i, c in enumerate(items[:3]):<loop>; for _ in range(<steps>):<loop>; for d in each_of(a, b):<loop>;
        <fuel> = 0|while (<fuel> := <fuel> + 1) < <steps> and <test>:<loop>;
        try:<block>|except <error>:<block>; try:<block>|finally:<block>; with <manager>:<block>; with <manager>:<block>;
        try:<block>|except <error> as error:|    HISTORY.append(type(error).__name__)|else:<block>;
        def inner(x):|    nonlocal t|    t = <int>|    return <array> - x|<name> = inner(<array>) % 7""",
    ],
    "write": ["<place> += <int>; <place>[0] = <int>; <place>[...] = <array> % 7; <counter> = <int>; model.w = <place>"],
    "leave": ["if <test>: return <result>; if <test> and <test>: raise ValueError(<int>)"],
    "result": [
        "<array>; (<array>, c, d, t); [<place>, <number>]; {'a': <array>, 'c': c}; Model(<array>); (a, b, c, d)"
    ],
    "change": [
        """A[...] = fresh(<seed>); B[...] = fresh(<seed>); A = fresh(<seed>); renew(<seed>); renew(<seed>); pass; pass;
        SHAPE = <shape>|renew(<seed>); DTYPE = <dtype>|renew(<seed>); LAYOUT = <layout>|renew(<seed>);
        B = fresh(<seed>); ITEMS[:1] = [A]; N = <digit>; GIVEN['k'] = <digit>; OTHER.k = <digit>; COUNT = <digit>;
        N = <digit>; S = <digit>; S = <digit>.0; S = np.float32(<digit>); SCALE = <digit>; FLAG = not FLAG;
        MODEL, OTHER = OTHER, MODEL; MODEL = Model(fresh(<seed>)); MODEL.k = <digit>; Model.bias = <digit>;
        MODEL.bias = <digit>; ITEMS.append(fresh(<seed>)); del ITEMS[1:]; NUMBERS[:] = <digit>, <digit>, <digit>;
        NUMBERS = [<digit>, <digit>]; PARAMS = dict(PARAMS, k=<digit>); GIVEN['extra'] = B; HISTORY.clear();
        GIVEN.pop('extra', None); helper0, spare = spare, helper0; B = np.ones(7); A.flags.writeable = False;
        vars(MODEL).pop('last', None); HISTORY = MODEL.seen; spare.__defaults__ = helper0.__defaults__ = (<digit>,)"""
    ],
    "sharing": [
        """A = B; B = A[:]; <held> = <held>; <held> = <held>; <held> = <held>[::-1]; <held> = <held>[:];
        <held> = fresh(<seed>); MODEL = OTHER; MODEL, OTHER = Shifted(A), Shifted(B); GIVEN = PARAMS;
        GIVEN = dict(PARAMS)"""
    ],
    "held": ["A; B; A; B; TABLE; MODEL.w; OTHER.w; PARAMS['w']; SLOTTED.w"],
    "shape": ["(4,); (5,); (7,); (2,); (1,); (33,); (3, 4); (4, 4); (5, 3); (2, 9); (6, 1)"],
    "dtype": ["'f8'; 'f4'; 'i8'; 'i4'"],
    "layout": ["'C'; 'F'; 'stepped'; 'reversed'"],
}
FORMS = {kind: [[form.strip() for form in text.split(";")] for text in texts] for kind, texts in _FORMS.items()}
_CHANGES = (
    "SHAPE = <shape>|renew(<seed>)",
    "<change>",
    "<change>|<sharing>",
    "<sharing>|<sharing>|<sharing>",
    "renew(<seed>)|<sharing>|<sharing>",
)
_ALWAYS_WHOLE = ("name", "digit", "sharing", "held", "write", "shape")


class Script(NamedTuple):
    source: str
    changes: list  # one before each call

    def __str__(self):
        return self.source + "".join(f"\n# {change!r}, and a call" for change in self.changes)


def script(seed, calls):
    writer = _Writer(Random(seed))
    functions = [writer.function("spare"), writer.function("helper0")]
    writer.callees = ["helper0"]
    functions.append(writer.function("helper1"))
    functions.append(writer.random.choice(["", "helper1 = jit(helper1)"]))
    writer.callees.append("helper1")
    functions.append(writer.function("program", statements=6))
    return Script("\n\n".join(functions), [writer.expand(writer.random.choice(_CHANGES), 0) for _ in range(calls)])


class _Writer:
    def __init__(self, random):
        self.random, self.callees, self.loops = random, [], 0
        # With only a few forms, a script has long regions, and its changes touch what its statements use.
        self.forms = {
            kind: FORMS[kind] if kind in _ALWAYS_WHOLE else list(map(self.some, FORMS[kind])) for kind in FORMS
        }

    def some(self, forms):
        return self.random.sample(forms, min(len(forms), self.random.choice([2, 3, 5, 8, 50])))

    def function(self, name, statements=2):
        lines = ["global TABLE, COUNT, SCALE, FLAG", "c, d, i, t = a + 1, b, 0, 1"]
        lines += [self.statement(2 if name == "program" else 1) for _ in range(self.random.randint(1, statements))]
        lines.append(self.expand("return <result>" if name == "program" else "return <array> % 7 + offset", 2))
        text = "\n".join(lines)
        if name != "program":
            text = re.sub(r"(: return ).*", r"\1c", text)
        return f"def {name}({PARAMETERS}, offset=0):\n" + indent(text, "    ")

    def statement(self, depth):
        simple, compound = self.forms["statement"]
        if self.loops and self.random.random() < 0.2:
            return self.expand(f"if <test>: {self.random.choice(['break', 'continue'])}", 1)
        if self.random.random() < 0.2:
            return self.expand("<write>", 2)
        form = self.random.choice(compound if depth and self.random.random() < 0.4 else simple)
        return self.expand(form.replace("<fuel>", f"fuel{depth}"), 2, depth)

    def block(self, depth, is_loop):
        self.loops += is_loop
        text = "\n".join(self.statement(depth - 1) for _ in range(self.random.randint(1, 3)))
        self.loops -= is_loop
        return "\n" + indent(text, "    ")

    def expand(self, form, depth, blocks=0):
        return re.sub(r"<(\w+)>", lambda found: self.part(found[1], depth, blocks), form.replace("|", "\n"))

    def part(self, kind, depth, blocks):
        random = self.random
        if kind in ("block", "loop"):
            return self.block(blocks, kind == "loop")
        if kind in ("seed", "steps"):
            return str(random.randrange(100) if kind == "seed" else random.choice([2, 3, 3 if self.loops else 12]))
        if kind == "call":
            arguments = random.choice(["n, s, model, items, params", "<int>, t, OTHER, params=PARAMS, items=items"])
            form = f"{random.choice(self.callees)}(<array>, <array>, {arguments})" if self.callees else "<place>"
            return self.expand(form, depth - 1)
        is_leaf = depth <= 0 or random.random() < 0.3
        return self.expand(random.choice(self.forms[kind][0 if is_leaf else -1]), depth - 1)
