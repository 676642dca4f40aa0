//! From the text of a unit, such as `kJ/(kg*K)`, to its size in SI and its dimension.

use std::fmt;

use crate::wording::{number, suggestion};

const BASE_UNITS: [&str; 7] = ["kg", "m", "s", "A", "K", "mol", "cd"];

/// Exponents that differ by less are equal.
pub(crate) const EXPONENT_ROUNDING: f64 = 1e-9;
const NESTING: usize = 8;

const PREFIXES: &[(&str, f64)] = &[
    ("Y", 24.0),
    ("Z", 21.0),
    ("E", 18.0),
    ("P", 15.0),
    ("T", 12.0),
    ("G", 9.0),
    ("M", 6.0),
    ("k", 3.0),
    ("h", 2.0),
    ("da", 1.0),
    ("d", -1.0),
    ("c", -2.0),
    ("m", -3.0),
    ("u", -6.0),
    ("µ", -6.0),
    ("μ", -6.0),
    ("n", -9.0),
    ("p", -12.0),
    ("f", -15.0),
    ("a", -18.0),
    ("z", -21.0),
    ("y", -24.0),
];

/// The units that take a prefix: their spellings, and what each is in units above it.
const PREFIXED: &[(&str, f64, &str)] = &[
    ("g", 1e-3, "kg"),
    ("rad sr", 1.0, "1"),
    ("Hz Bq", 1.0, "1/s"),
    ("N", 1.0, "kg*m/s^2"),
    ("Pa", 1.0, "N/m^2"),
    ("J", 1.0, "N*m"),
    ("W", 1.0, "J/s"),
    ("C", 1.0, "A*s"),
    ("V", 1.0, "W/A"),
    ("F", 1.0, "C/V"),
    ("ohm Ohm Ω \u{2126}", 1.0, "V/A"),
    ("S", 1.0, "A/V"),
    ("Wb", 1.0, "V*s"),
    ("T", 1.0, "Wb/m^2"),
    ("H", 1.0, "Wb/A"),
    ("lm", 1.0, "cd"),
    ("lx", 1.0, "cd/m^2"),
    ("Gy Sv", 1.0, "J/kg"),
    ("kat", 1.0, "mol/s"),
    ("L l", 1.0, "dm^3"),
    ("bar", 100.0, "kPa"),
    ("eV", 1.602_176_634e-19, "J"),
    ("Wh", 3600.0, "J"),
];

/// The others, but for those of time.
const UNPREFIXED: &[(&str, f64, &str)] = &[
    ("deg °", std::f64::consts::PI / 180.0, "1"),
    ("rpm", 360.0, "deg/min"),
    ("%", 0.01, "1"),
    ("ppm", 1e-6, "1"),
    ("atm", 101_325.0, "Pa"),
    ("in", 25.4, "mm"),
    ("ft", 304.8, "mm"),
    ("lb", 0.453_592_37, "kg"),
    ("lbf", 9.806_65, "lb*m/s^2"),
    ("psi", 1.0, "lbf/in^2"),
    ("ksi", 1000.0, "psi"),
];

/// The scales of temperature: their spellings, the size of a degree, and where their zero lies, in kelvins.
const SCALES: &[(&str, f64, f64)] = &[("degC °C ºC ℃", 1.0, 273.15), ("degF °F ºF", 5.0 / 9.0, 459.67 * 5.0 / 9.0)];

/// The exponent of each base unit of SI.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Dimension([f64; 7]);

impl Dimension {
    /// This times a power of another.
    pub fn times(self, other: Self, power: f64) -> Self {
        Self(std::array::from_fn(|base| self.0[base] + power * other.0[base]))
    }

    pub fn is_one(self) -> bool {
        self.0.iter().all(|exponent| exponent.abs() < EXPONENT_ROUNDING)
    }

    /// Whether it is that of a unit.
    pub fn is_that_of(self, unit: &str) -> bool {
        Unit::parse(unit).is_ok_and(|unit| self.times(unit.dimension, -1.0).is_one())
    }
}

/// In the SI units that make it shortest, as in `W/(m*K)`.
impl fmt::Display for Dimension {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let with = |(name, power): (&'static str, f64)| {
            let rest = self.times(Unit::parse(name).map_or(Self::default(), |unit| unit.dimension), -power);
            let factors = [(name, power)].into_iter().chain(BASE_UNITS.into_iter().zip(rest.0));
            factors.filter(|factor| factor.1.abs() >= EXPONENT_ROUNDING).collect::<Vec<_>>()
        };
        let length = |factors: &Vec<(&str, f64)>| factors.iter().map(|factor| 2.0 + factor.1.abs()).sum::<f64>();
        let named = |power| ["W", "J", "Pa", "N", "V", "C", "F", "S", "ohm", "T", "H"].map(|name| (name, power));
        let spellings = [("1", 0.0)].into_iter().chain(named(1.0)).chain(named(-1.0)).map(with);
        let factors = spellings.min_by(|a, b| length(a).total_cmp(&length(b))).unwrap_or_default();
        let side = |sign: f64| -> Vec<String> {
            let shown = |&(name, power): &(&str, f64)| match number(sign * power) {
                one if one == "1" => name.to_owned(),
                power => format!("{name}^{power}"),
            };
            factors.iter().filter(|factor| sign * factor.1 > 0.0).map(shown).collect()
        };
        let above = Some(side(1.0).join("*")).filter(|above| !above.is_empty()).unwrap_or("1".into());
        match &side(-1.0)[..] {
            [] => write!(formatter, "{above}"),
            [below] => write!(formatter, "{above}/{below}"),
            below => write!(formatter, "{above}/({})", below.join("*")),
        }
    }
}

/// A unit of measurement. A number in it is `number · factor · 10^decades + zero` in SI.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    factor: f64,
    /// Kept apart so that `40 [mm]` is the same number as `0.04`.
    decades: f64,
    zero: f64,
    pub(crate) dimension: Dimension,
}

/// Why a text is no unit.
#[derive(Debug)]
pub(crate) struct Misspelt {
    pub cause: String,
    pub remedy: String,
}

impl Unit {
    const ONE: Self = Self { factor: 1.0, decades: 0.0, zero: 0.0, dimension: Dimension([0.0; 7]) };

    /// The unit of this name, if there is one.
    pub fn named(text: &str) -> Option<Self> {
        Self::parse(text).ok()
    }

    /// A number of this unit, in SI.
    pub fn to_si(self, value: f64) -> f64 {
        let scale = 10_f64.powf(self.decades.abs());
        self.zero + if self.decades < 0.0 { value * self.factor / scale } else { value * self.factor * scale }
    }

    /// Whether its numbers are those of SI.
    pub(crate) fn is_si(self) -> bool {
        self.to_si(1.0) == 1.0
    }

    /// Whether its zero is not that of SI, as for `degC`.
    pub(crate) fn has_offset(self) -> bool {
        self.zero != 0.0
    }

    /// The unit of its differences.
    pub(crate) fn without_offset(self) -> Self {
        Self { zero: 0.0, ..self }
    }

    /// In a product or a power, `degC` is a difference of one kelvin.
    pub(crate) fn parse(text: &str) -> Result<Self, Misspelt> {
        let mut reader = Reader { whole: text, rest: text.trim() };
        let unit = reader.product(0)?;
        if reader.rest.is_empty() && unit.to_si(1.0).is_normal() { Ok(unit) } else { Err(reader.malformed()) }
    }

    fn times(self, other: Self, power: f64) -> Self {
        Self {
            factor: self.factor * other.factor.powf(power),
            decades: self.decades + power * other.decades,
            zero: 0.0,
            dimension: self.dimension.times(other.dimension, power),
        }
    }

    fn symbol(name: &str) -> Option<Self> {
        let is_it = |spellings: &str, name: &str| spellings.split(' ').any(|own| own == name);
        let multiple = |factor: f64, of: &str| Some(Self { factor, ..Self::ONE }.times(Self::named(of)?, 1.0));
        let listed = |list: &[(&str, f64, &str)], name: &str| {
            list.iter().find(|own| is_it(own.0, name)).and_then(|&(_, factor, of)| multiple(factor, of))
        };
        let prefixable = |name: &str| match BASE_UNITS.iter().position(|&base| base == name) {
            Some(base) => {
                let dimension = Dimension(std::array::from_fn(|own| f64::from(own == base)));
                Some(Self { dimension, ..Self::ONE })
            }
            None => listed(PREFIXED, name),
        };
        let with_prefix = |&(prefix, decades): &(&str, f64)| {
            let unit = prefixable(name.strip_prefix(prefix).filter(|rest| *rest != "kg")?)?;
            Some(Self { decades: unit.decades + decades, ..unit })
        };
        if let Some(&(_, degree, zero)) = SCALES.iter().find(|scale| is_it(scale.0, name)) {
            return Some(Self { zero, ..multiple(degree, "K")? });
        }
        prefixable(name)
            .or_else(|| listed(UNPREFIXED, name))
            .or_else(|| PREFIXES.iter().find_map(with_prefix))
            .or_else(|| multiple(pinnion_table::seconds_in(name)?, "s"))
    }
}

struct Reader<'a> {
    whole: &'a str,
    rest: &'a str,
}

impl<'a> Reader<'a> {
    fn malformed(&self) -> Misspelt {
        Misspelt {
            cause: format!("`{}` cannot be read as a unit", self.whole.trim()),
            remedy: "join units with `*`, `/` and `^`, and put a product below the line in parentheses: `[W/(m^2*K)]`"
                .into(),
        }
    }

    fn take(&mut self, signs: &[&str]) -> bool {
        let rest = signs.iter().find_map(|sign| self.rest.strip_prefix(sign));
        self.rest = rest.unwrap_or(self.rest).trim_start();
        rest.is_some()
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) =
            self.rest.split_at(self.rest.find(|character| !belongs(character)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        taken
    }

    /// `W/m*K` and `W/m K` are refused, as people mean either reading by them.
    fn product(&mut self, depth: usize) -> Result<Unit, Misspelt> {
        let mut unit = self.power(depth)?;
        let mut is_divided = false;
        while !self.rest.is_empty() && !self.rest.starts_with(')') {
            if self.take(&["/"]) {
                is_divided = true;
            } else if is_divided {
                return Err(self.malformed());
            } else {
                self.take(&["*", "·", "⋅", "×", "."]);
            }
            unit = unit.times(self.power(depth)?, if is_divided { -1.0 } else { 1.0 });
        }
        Ok(unit)
    }

    fn power(&mut self, depth: usize) -> Result<Unit, Misspelt> {
        let unit = self.factor(depth)?;
        let has_caret = self.take(&["^", "**"]);
        let exponent = if has_caret && self.take(&["("]) {
            let above = self.exponent();
            let below = if self.take(&["/"]) { self.exponent() } else { Some(1.0) };
            above.zip(below).map(|(above, below)| above / below).filter(|_| self.take(&[")"]))
        } else if has_caret || self.rest.starts_with(|first: char| first.is_numeric() || "-−⁻".contains(first)) {
            self.exponent()
        } else {
            return Ok(unit);
        };
        exponent
            .filter(|power| power.is_finite())
            .map(|power| Unit::ONE.times(unit, power))
            .ok_or_else(|| self.malformed())
    }

    fn exponent(&mut self) -> Option<f64> {
        let sign = if self.take(&["-", "−", "⁻"]) { -1.0 } else { 1.0 };
        let raised =
            |digit: char| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().zip('0'..='9').find(|pair| pair.0 == digit).map_or(digit, |pair| pair.1);
        let digits: String = self.take_while(|digit| digit.is_numeric() || digit == '.').chars().map(raised).collect();
        Some(sign * digits.parse::<f64>().ok()?)
    }

    fn factor(&mut self, depth: usize) -> Result<Unit, Misspelt> {
        if depth < NESTING && self.take(&["("]) {
            let unit = self.product(depth + 1)?;
            return if self.take(&[")"]) { Ok(unit) } else { Err(self.malformed()) };
        }
        match self.take_while(|character| character.is_alphabetic() || "°℃%".contains(character)) {
            "" if self.take_while(|digit| digit.is_ascii_digit()) == "1" => Ok(Unit::ONE),
            "" => Err(self.malformed()),
            name => Unit::symbol(name).ok_or_else(|| unknown(name)),
        }
    }
}

fn unknown(name: &str) -> Misspelt {
    let prefixable = || BASE_UNITS[1..].iter().copied().chain(PREFIXED.iter().flat_map(|own| own.0.split(' ')));
    let prefixes = ["", "n", "u", "m", "c", "k", "M", "G"];
    let prefixed: Vec<String> =
        prefixes.iter().flat_map(|prefix| prefixable().map(move |unit| format!("{prefix}{unit}"))).collect();
    let others = UNPREFIXED.iter().flat_map(|own| own.0.split(' ')).chain(["degC", "degF", "min", "day", "year"]);
    let product = name.char_indices().skip(1).map(|(at, _)| name.split_at(at)).find_map(|(left, right)| {
        Unit::symbol(left).and(Unit::symbol(right)).map(|_| format!("for a product, write `{left}*{right}`"))
    });
    let all = "the units are those of SI with their prefixes, and `min h day year degC bar L deg in ft lb psi`";
    // A slip is likelier late in a name, and the case of a letter tells a prefix from a unit.
    let known = || prefixed.iter().map(String::as_str).chain(others.clone());
    let stem = name.char_indices().last().map_or("", |(at, _)| &name[..at]);
    let near = suggestion(name, known().filter(|own| own.starts_with(stem))).or_else(|| suggestion(name, known()));
    let guesses: Vec<String> = near.into_iter().chain(product).collect();
    let remedy = if guesses.is_empty() { all.into() } else { guesses.join(" Or, ") };
    Misspelt { cause: format!("there is no unit `{name}`"), remedy }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_have_their_sizes_and_dimensions() {
        let cases = [
            ("mm", 1e-3, "m"),
            ("min", 60.0, "s"),
            ("1/h", 1.0 / 3600.0, "1/s"),
            ("kJ/(kg*degC)", 1e3, "J/(kg*K)"),
            ("W m⁻² K-1", 1.0, "W/(m^2*K)"),
            ("W/m/K", 1.0, "W/(m*K)"),
            ("mg/L", 1e-3, "kg/m^3"),
            ("MPa*m^(1/2)", 1e6, "Pa*m^0.5"),
            ("psi", 6_894.757_293_168, "Pa"),
            ("rpm", std::f64::consts::TAU / 60.0, "rad/s"),
            ("hPa", 100.0, "Pa"),
            ("pF/m", 1e-12, "F/m"),
            ("degC", 274.15, "K"),
            ("degF", 255.927_777_777_8, "K"),
        ];
        for (text, size, in_si) in cases {
            let unit = Unit::parse(text).unwrap();
            assert!((unit.to_si(1.0) / size - 1.0).abs() < 1e-12 && unit.dimension.is_that_of(in_si), "{text}");
            assert!(unit.dimension.is_that_of(&unit.dimension.to_string()), "{text}");
        }
        assert_eq!(Unit::parse("W/m/K").unwrap().dimension.to_string(), "W/(m*K)");
        for text in ["", "W/m K", "W/m*K", "mkg", "m^", "(m", "m)", "10*m", "Ym^99"] {
            assert!(Unit::parse(text).is_err(), "{text}");
        }
    }
}
