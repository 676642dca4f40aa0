//! Recognises units in headers. They are never converted.

const BRACKETS: [(char, char); 5] = [('[', ']'), ('(', ')'), ('{', '}'), ('（', '）'), ('［', '］')];

/// Symbols that take an SI prefix. Tonne and tesla are left out: `t` and `T` are nearly always names.
const SYMBOLS: &str = "m s g K A V W J N Pa Hz C F S Ω Ohm ohm mol L l bar rad eV Wh Nm";
const WORDS: &str = "% ° °C °F ℃ degC degF deg sec min h hr day days in ft lb lbf psi ksi atm rpm ppm dB \
                     seconds minutes hours metres meters kelvin Kelvin Celsius";

/// `T` for `T [K]`; a name without a unit is returned whole.
pub(crate) fn strip_unit(name: &str) -> &str {
    let Some(start) = unit_start(name) else { return name };
    match name[..start].trim_end_matches([' ', '\u{a0}', '_']) {
        "" => name,
        bare => bare,
    }
}

/// Where the bracket opens that closes at the end of `name`.
fn unit_start(name: &str) -> Option<usize> {
    let (open, close) = BRACKETS.into_iter().find(|&(_, close)| name.ends_with(close))?;
    let mut depth = 0;
    name.char_indices().rev().find_map(|(index, c)| {
        depth += i32::from(c == close) - i32::from(c == open);
        (depth == 0).then_some(index)
    })
}

/// Whether a cell holds a unit and nothing else: `[K]`, `m/s`, `W/(m K)`.
pub(crate) fn is_unit(cell: &str) -> bool {
    let mut factors =
        cell.split(|c: char| c.is_numeric() || "/*·^-⁻(). ".contains(c)).filter(|f| !f.is_empty()).peekable();
    unit_start(cell) == Some(0) || cell == "-" || (factors.peek().is_some() && factors.all(is_symbol))
}

fn is_symbol(factor: &str) -> bool {
    let unprefixed = factor.strip_prefix(['n', 'u', 'µ', 'μ', 'm', 'c', 'h', 'k', 'M', 'G']);
    WORDS.split(' ').any(|word| word == factor)
        || SYMBOLS.split(' ').any(|symbol| symbol == factor || Some(symbol) == unprefixed)
}
