"""Arithmetic in model text, read into polynomials."""

import math

from .. import limits
from .algebra import FUNCTIONS, Poly, constant, symbol, total
from .tokens import Token


class Reader:
    """A cursor over one statement. `names` collects the labels that its expressions mention."""

    def __init__(self, tokens: list[Token]) -> None:
        last = tokens[-1]
        self._tokens = [*tokens, Token("end", "", last.stop, last.stop, last.source)]
        self._place = self._nesting = 0
        self.names: list[Token] = []

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._place + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._place += 1
        return token

    def skip(self, *signs: str) -> bool:
        """Move past the next token if it is one of `signs`."""
        found = self.peek().is_sign(*signs)
        self._place += found
        return found

    def expect(self, sign: str) -> None:
        if not self.skip(sign):
            raise self.peek().error(f"Expected '{sign}' here.")

    def name(self) -> Token:
        if self.peek().kind != "name":
            raise self.peek().error("Expected a name here.")
        return self.take()

    def finish(self) -> None:
        if self.peek().kind != "end":
            raise self.peek().error(f"Did not expect '{self.peek().text}' here. Is an operator or a new line missing?")

    def expression(self) -> Poly:
        terms = [self._product()]
        while self.peek().is_sign("+", "-"):
            terms.append(self._product())
        return checked(total(terms), self.peek())

    def _product(self) -> Poly:
        value = self.signed()
        while self.peek().is_sign("*", "/"):
            sign = self.take()
            value = checked(value * self.signed() if sign.text == "*" else value / self.signed(), sign)
        return value

    def signed(self) -> Poly:
        """One factor of a product, with its sign and exponent."""
        token = self.peek()
        self._nesting += 1
        if self._nesting > limits.NESTING:
            raise token.error(f"This is nested more than {limits.NESTING} deep. Simplify it.")
        if self.skip("+", "-"):
            value = -self.signed() if token.text == "-" else self.signed()
        else:
            value = self._atom()
            if self.skip("^", "**"):
                exponent = self.signed()
                power = exponent.number
                value = (exponent * value.apply("log")).apply("exp") if power is None else value**power
        self._nesting -= 1
        return checked(value, token)

    def _atom(self) -> Poly:
        token = self.take()
        if token.kind == "number":
            return constant(float(token.text))
        if token.kind == "name" and not self.peek().is_sign("("):
            self.names.append(token)
            return symbol(token.text)
        if token.kind == "name":
            if token.text not in (known := ("sqrt", "abs", *FUNCTIONS)):
                raise token.error(f"'{token.text}' is not a supported function. Use one of: {', '.join(known)}.")
            self.take()
        elif not token.is_sign("("):
            raise token.error("Expected a number, a name or '(' here.")
        value = self.expression()
        self.expect(")")
        if token.text in FUNCTIONS:
            return value.apply(token.text)
        return {"(": value, "sqrt": value**0.5}[token.text] if token.text != "abs" else (value**2) ** 0.5


def checked(value: Poly, at: Token) -> Poly:
    """`value`, if it is finite and simple enough to differentiate."""
    if not all(map(math.isfinite, value.terms.values())):
        raise at.error("This does not come to a finite number. Look for a division by zero or a negative root.")
    if value.depth > limits.NESTING // 2:
        raise at.error(f"Functions are nested more than {limits.NESTING // 2} deep here. Simplify the expression.")
    return value
