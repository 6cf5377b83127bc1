"""What a verdict must say, in its cause or its location, to have named each fault rightly.

The patterns are model-labelled, from the faults' code. A fault without one counts as not named. Where
several changes give the same output, as a doubled term and a gain do on constant data, only the fault's own
counts.
"""

import re

PATTERNS = {
    "last-term-dropped": r"last term of .* missing|last position of .* missing",
    "last-term-doubled": r"last term of .* twice",
    "sum-tail-dropped": r"tail of .* missing|last term of .* missing",
    "last-tile-skipped": r"tail of .* missing|last (term|position) of .* missing",
    "tail-unread": r"tail|last",
    "truncating-store": r"store truncates",
    "last-element-unwritten": r"never written",
    "last-element-repeated": r"position before|element before|only the last element",
    "last-bias-missing": r"last position of .*bias.* missing|only the last (column|index)",
    "last-nibbles-swapped": r"last two positions of .* swapped",
    "last-zero-point-missing": r"last position of .* missing",
    "last-column-clamped|last-load-clamped|last-gain-clamped": r"from the one before|only the last (col|ind)",
    "last-batch-stale|last-mask-row-stale|last-position-stale|last-index-stale": (
        r"from the one before|only the last (row|index|element)"
    ),
    "last-frequency-unrotated": r"last position of .* missing|only the last column",
    "last-group-reads-first": r"only the last \d* ?ind.* of axis 1",
    "row-wraps-around": r"only .*the last column",
    "border-clamped|edge-wraps|source-off-by-one|padded-with-zero": r"border",
    "one-future-key": r"only .*row \d+",
    "next-key-visible": r"one key too many",
    "diagonal-tile-unmasked": r"only .*rows",
    "padding-lane-summed|padding-lanes-zero": r"padding",
    "padded-count": r"divides by \d+, not",
    "n-minus-one|wrong-correction": r"divides by|correction=",
    "wrong-eps|eps-missing": r"matches eps=|ignores eps",
    "wrong-scale|padded-head-scale|scale-missing": r"matches scale=",
    "sigmoid-form": r"sigmoid form",
    "tanh-form": r"tanh form|approximate",
    "erf-form": r"erf form|ignores approximate",
    "hard-form": r"computes hard",
    "leaky": r"computes leaky_relu",
    "short-cubic|short-slope|short-sixth|short-constant": r"matches the constant",
    "alpha-ignored|beta-ignored|value-ignored|decay-missing": r"ignores|matches the constant|left out",
    "abs-missing": r"abs.* is left out",
    "dilation-ignored": r"ignores dilation",
    "taps-reversed": r"read in reverse",
    "padding-off-by-one|window-shifted": r"one position (early|late)|position (before|after)",
    "layout-transposed": r"transposed",
    "gate-and-up-swapped|sides-swapped": r"swap|matches padding=",
    "other-alignment": r"matches align_corners=",
    "other-padding-count": r"matches count_include_pad=",
    "half-pixel-added": r"nearest_exact",
    "mean-subtracted": r"computes layer_norm",
    "exclusive": r"position before|one position early",
    "halved": r"50% too small",
    "input-clamped|logits-clamped|low-threshold|late-switch|upper-clamp-missing": r"only where .*input 0",
}


def named_rightly(fault: str, said: str) -> bool:
    return any(re.fullmatch(names, fault) and re.search(text, said) for names, text in PATTERNS.items())
