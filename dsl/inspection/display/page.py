"""An explanation as one piece of HTML, with no script and nothing to fetch."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from ..advice import Note
from ..call_plans import CallPlans
from ..report import FunctionListing, Report
from .plans import details

# Notebooks tell an output nothing of their theme, so each accent is mixed with the colour of the text around it.
_STYLE = """
.nf-plan{--nf-line:rgba(128,128,128,.3);--nf-mono:ui-monospace,Menlo,Consolas,"DejaVu Sans Mono",monospace;
 font-size:13px;line-height:1.5;text-align:left;scrollbar-color:#8888 transparent}
.nf-plan .nf-row{display:flex;flex-wrap:wrap;align-items:flex-start;gap:8px 28px;margin:6px 0 10px}
.nf-plan .nf-dim{opacity:.72}
.nf-plan .nf-totals{margin-top:10px;padding-top:8px;border-top:1px solid var(--nf-line)}
.nf-plan .nf-note{margin:8px 0;padding:5px 12px;border-radius:6px;background:rgba(128,128,128,.1);
 overflow-wrap:anywhere}
.nf-plan .nf-picture{flex:0 1 auto;max-width:100%;max-height:1100px;overflow:auto}
.nf-plan .nf-picture svg{display:block;max-width:100%;height:auto;font-family:var(--nf-mono)}
.nf-plan .nf-kernels{flex:1 1 340px;min-width:0;max-height:1100px;overflow:auto;
 display:grid;grid-template-columns:repeat(auto-fit,minmax(min(100%,340px),1fr));column-gap:20px}
.nf-plan .nf-kernel:has([open]){grid-column:1/-1}
.nf-plan .nf-kernel{min-width:0;margin:10px 0;padding:2px 0 2px 12px;border-left:3px solid}
.nf-plan .nf-code{margin:6px 0;padding:8px 12px;max-height:420px;overflow:auto;white-space:pre;color:inherit;
 font:12px/1.5 var(--nf-mono);border-radius:6px;background:rgba(128,128,128,.1)}
.nf-plan code{font:12px var(--nf-mono);color:inherit;background:none}
.nf-plan summary{display:list-item;cursor:pointer;opacity:.8}
.nf-plan .nf-k{color:color-mix(in srgb,#a855f7 70%,currentColor)}
.nf-plan .nf-t,.nf-plan .nf-block{color:color-mix(in srgb,#2f81f7 70%,currentColor)}
.nf-plan .nf-n{color:color-mix(in srgb,#e8740c 70%,currentColor)}
.nf-plan .nf-lane{color:color-mix(in srgb,#12a968 70%,currentColor)}
.nf-plan .nf-block,.nf-plan .nf-lane,.nf-plan .nf-serial,.nf-plan .nf-unrolled{font-weight:700}
.nf-plan .nf-c{opacity:.65}
.nf-plan .nf-verdict{font-size:15px;font-weight:600}
.nf-plan .nf-title{margin:10px 0 3px;font-weight:600}
.nf-plan .nf-listing{display:grid;grid-template-columns:fit-content(28ch) max-content minmax(0,1fr);
 font:12px/1.65 var(--nf-mono)}
.nf-plan .nf-source{display:grid;grid-column:1/-1;grid-template-columns:subgrid;--nf-hue:transparent;
 border-left:3px solid var(--nf-hue);background:color-mix(in srgb,var(--nf-hue) 10%,transparent)}
.nf-plan .nf-is-compiled{--nf-hue:#12a968}
.nf-plan .nf-is-library{--nf-hue:#2f81f7}
.nf-plan .nf-is-python,.nf-plan .nf-is-mixed{--nf-hue:#e8740c}
.nf-plan .nf-is-plain{--nf-hue:#8888}
.nf-plan .nf-label{min-width:16ch;padding:0 12px 0 8px;color:color-mix(in srgb,var(--nf-hue) 55%,currentColor)}
.nf-plan .nf-number{padding-right:12px;text-align:right;opacity:.55;user-select:none}
.nf-plan .nf-source pre.nf-text{margin:0;padding:0 0 0 calc(var(--nf-depth) + 4ch);border:0;background:none;
 color:inherit;font:inherit;text-indent:calc(-4ch - var(--nf-depth));white-space:pre-wrap;word-break:normal;
 overflow-wrap:anywhere}
.nf-plan .nf-why{grid-column:3;max-width:100ch;padding:1px 8px 5px 0;font:12.5px/1.4 system-ui,sans-serif}
.nf-plan .nf-text .k,.nf-plan .nf-text .kc,.nf-plan .nf-text .kn,.nf-plan .nf-text .ow
 {color:color-mix(in srgb,#a855f7 70%,currentColor)}
.nf-plan .nf-text .nb,.nf-plan .nf-text .nf{color:color-mix(in srgb,#2f81f7 70%,currentColor)}
.nf-plan .nf-text [class^=m],.nf-plan .nf-text [class^=s]{color:color-mix(in srgb,#d1466f 70%,currentColor)}
.nf-plan .nf-text [class^=c]{opacity:.65}
"""


def html(report: Report, plans: CallPlans) -> str:
    parts = [
        f'<div class="nf-verdict">{escape(report.verdict)}</div><div class="nf-dim">{escape(report.basis)}</div>',
        *(f'<div class="nf-note">{_note(note)}</div>' for note in report.notes),
        *("".join(_listing(function)) for function in report.functions),
        *(f'<div class="nf-dim" style="margin-top:6px">{escape(text)}</div>' for text in report.footnotes),
        *details(plans),
    ]
    # Without these classes, a notebook would typeset what lies between two dollar signs.
    return f'<style>{_STYLE}</style><div class="nf-plan tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _listing(function: FunctionListing) -> Iterator[str]:
    source = "".join(f"{line.text}\n" for line in function.lines)
    coloured = highlight(source, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")
    yield f'<div class="nf-title">{escape(function.title)}</div><div class="nf-listing">'
    for line, text in zip(function.lines, coloured, strict=False):
        depth = len(line.text) - len(line.text.lstrip())
        yield (
            f'<div class="nf-source nf-is-{line.kind or "unmarked"}"><span class="nf-label">{escape(line.label)}</span>'
            f'<span class="nf-number">{line.number}</span>'
            f'<pre class="nf-text" style="--nf-depth:{depth}ch">{text}</pre>'
        )
        yield from (f'<div class="nf-why" style="margin-left:{depth * 7.2:.0f}px">{_note(x)}</div>' for x in line.notes)
        yield "</div>"
    yield "</div>"


def _note(note: Note) -> str:
    return escape(note.reason) + f' <span class="nf-dim">{escape(note.advice)}</span>' * bool(note.advice)
