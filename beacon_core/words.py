"""Numbers in words. The two probabilities never look alike: a Pc is 1.2e-05, and a chance is a percentage."""

import math


def pc_words(pc: float) -> str:
    return "none" if math.isnan(pc) else f"{pc:.1e}"


def chance_words(chance: float) -> str:
    if math.isnan(chance):
        return "none"
    return "<0.1%" if chance < 0.001 else f"{chance:.1%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
