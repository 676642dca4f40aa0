//! Symbolic expressions, their derivatives, and the tapes that pinnion evaluates.
