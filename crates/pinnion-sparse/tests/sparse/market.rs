use std::io::Write;

use pinnion_sparse::market::{self, Field, Header, Layout, Matrix, Symmetry};
use pinnion_sparse::{Complex64, Csr, Error, Result};
use proptest::prelude::*;

use crate::support::*;

const GENERAL: &str = "%%MatrixMarket matrix coordinate real general\n";

fn read(text: impl AsRef<[u8]>) -> Result<Matrix> {
    market::read_from(text.as_ref())
}

fn dense(matrix: Matrix) -> Vec<Complex64> {
    let a = matrix.into_complex();
    let mut dense = vec![Complex64::ZERO; a.rows() * a.columns()];
    a.triplets().for_each(|(i, j, value)| dense[i * a.columns() + j] = value);
    dense
}

#[test]
fn every_kind_of_file_has_the_right_values() {
    let real = |values: &[f64]| values.iter().map(Complex64::from).collect::<Vec<_>>();
    let i = Complex64::I;
    for (body, expected) in [
        ("coordinate real symmetric\n2 2 2\n1 1 4\n2 1 3", real(&[4.0, 3.0, 3.0, 0.0])),
        ("coordinate integer symmetric\n2 2 1\n1 2 3", real(&[0.0, 3.0, 3.0, 0.0])),
        ("coordinate real skew-symmetric\n2 2 1\n2 1 3", real(&[0.0, -3.0, 3.0, 0.0])),
        ("coordinate pattern general\n2 2 2\n1 2\n2 2", real(&[0.0, 1.0, 0.0, 1.0])),
        ("coordinate real general\n1 2 3\n1 2 1\n1 1 0\n1 2 2", real(&[0.0, 3.0])),
        ("array real general\n2 3\n1\n2\n3\n4\n5\n6", real(&[1.0, 3.0, 5.0, 2.0, 4.0, 6.0])),
        ("array real symmetric\n2 2\n1\n2\n3", real(&[1.0, 2.0, 2.0, 3.0])),
        ("array real skew-symmetric\n3 3\n1\n2\n3", real(&[0.0, -1.0, -2.0, 1.0, 0.0, -3.0, 2.0, 3.0, 0.0])),
        ("coordinate complex hermitian\n2 2 2\n1 1 2 0\n2 1 1 1", vec![2.0.into(), 1.0 - i, 1.0 + i, 0.0.into()]),
        ("array complex symmetric\n2 2\n0 1\n1 1\n0 0", vec![i, 1.0 + i, 1.0 + i, 0.0.into()]),
    ] {
        assert_eq!(dense(read(format!("%%MatrixMarket matrix {body}")).unwrap()), expected, "{body}");
    }
}

#[test]
fn an_untidy_file_reads_like_a_clean_one() {
    let clean = read(format!("{GENERAL}2 2 3\n1 1 0.45\n2 1 0\n2 2 1000\n")).unwrap();
    let untidy = "\r\n %matrixmarket MATRIX Coordinate REAL General \r\n% é\r\n\r\n  2\t2  3\r\n\
                  +2 2.0 1D+03 % last\r\n%\r\n 1 1 .45\r\n2 1 -0.\r\n\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{untidy}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = untidy.chars().map(|c| c as u8).collect();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(untidy.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    assert!(matches!(read(&gzip[..gzip.len() / 2]), Err(Error::Io { .. })));
    let carriage_returns = untidy.replace('\n', "");
    for bytes in [untidy.into(), format!("\u{feff}{untidy}").into(), carriage_returns.into(), utf16, latin1, gzip] {
        assert_eq!(read(bytes).unwrap(), clean);
    }
}

#[test]
fn errors_name_the_place_and_the_cause() {
    let general = |body: &str| format!("{GENERAL}{body}");
    let banner = |rest: &str| format!("%%MatrixMarket matrix {rest}");
    for (text, start) in [
        (String::new(), "1:1: this is not a Matrix Market file"),
        ("2 2 1\n1 1 1".into(), "1:1: this is not a Matrix Market file"),
        (banner("coordinate float general"), "1:34: expected `real` or"),
        (banner("array pattern general"), "1:29: an array has no indices"),
        (general("% nothing"), "2:1: the file ends before"),
        (general("2 -2 1"), "2:3: expected the number of columns"),
        (general("2 2 1\n3 1 1"), "3:1: the row is 3, but the header allows 2"),
        (general("2 2 1\r\n\r\n1 0 1"), "4:3: the column is 0"),
        (general("2 2 1\n1 1 NaN"), "3:5: expected a finite number, but found `NaN`"),
        (general("2 2 1\n1 1 1e999"), "3:5: expected a finite number"),
        (general("2 2 1\n1 1 1,5"), "3:5: expected a value, with a decimal point"),
        (general("2 2 1\n1 1"), "3:4: expected a value, but found the end of the line"),
        (general("2 2 1\n1 1 1 2"), "3:7: expected the end of the entry"),
        (general("2 2 3\n1 1 1\n"), "3:1: the file ends after 1 entries, but line 2 promises 3"),
        (general("2 2 1\n1 1 1\n2 2 1"), "4:1: line 2 promises 1 entries, but there are more"),
        (banner("coordinate real symmetric\n2 3 0"), "2:3: a symmetric matrix must be square"),
        (banner("coordinate real symmetric\n2 2 2\n2 1 1\n1 2 1"), "3:1: both (2, 1) and (1, 2) are listed"),
        (banner("coordinate real skew-symmetric\n2 2 1\n1 1 1"), "3:5: the diagonal of a skew-symmetric"),
        (banner("coordinate complex hermitian\n1 1 1\n1 1 1 1"), "3:7: the diagonal of a hermitian"),
        ("x".repeat(2 << 20), "1:1: this line is longer"),
    ] {
        let message = read(text).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn a_huge_claim_allocates_nothing() {
    for rest in [
        "coordinate real general\n2000000000 2000000000 1\n1 1 1",
        "coordinate real general\n5 5 900000000000000\n1 1 1",
        "coordinate real general\n99999999999999999999999 5 1\n1 1 1",
        "array real general\n2000000000 2000000000\n1",
        "array real general\n0 2000000000\n",
    ] {
        let text = format!("%%MatrixMarket matrix {rest}");
        let allocations = allocation_counter::measure(|| assert!(matches!(read(&text), Err(Error::Format { .. }))));
        assert!(allocations.bytes_max < 100_000);
    }
}

#[test]
fn a_form_that_would_lose_values_is_refused() {
    let a = square(2, [(0, 1, 0.5)]);
    for (field, symmetry) in [(Field::Integer, Symmetry::General), (Field::Real, Symmetry::Symmetric)] {
        let mut out = Vec::new();
        assert!(market::write_as(&mut out, &a, Header { layout: Layout::Coordinate, field, symmetry }).is_err());
        assert!(out.is_empty());
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn what_is_written_reads_back(
        layout in prop::sample::select(&[Layout::Coordinate, Layout::Array]),
        field in prop::sample::select(&[Field::Real, Field::Integer, Field::Pattern, Field::Complex]),
        symmetry in prop::sample::select(&[
            Symmetry::General, Symmetry::Symmetric, Symmetry::Skew, Symmetry::Hermitian,
        ]),
        entries in prop::collection::btree_map((1..6_usize, 0..5_usize), (any::<f64>(), any::<f64>()), 0..12),
    ) {
        prop_assume!((layout, field) != (Layout::Array, Field::Pattern));
        let triplets = entries.into_iter().filter(|&((i, j), _)| i > j).flat_map(|((i, j), (re, im))| {
            let value = match field {
                Field::Complex => Complex64::new(re, im),
                Field::Real => re.into(),
                Field::Integer => re.round().into(),
                Field::Pattern => Complex64::ONE,
            };
            let mirror = match symmetry {
                Symmetry::Skew => -value,
                Symmetry::Hermitian => value.conj(),
                _ => value,
            };
            [(i, j, value), (j, i, mirror)]
        });
        let a = Csr::from_triplets(6, 6, triplets).unwrap();
        let mut text = Vec::new();
        market::write_as(&mut text, &a, Header { layout, field, symmetry }).unwrap();
        prop_assert_eq!(dense(read(text).unwrap()), dense(Matrix::Complex(a)));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_with_a_line(
        damage in prop::collection::vec(
            (any::<prop::sample::Index>(), prop_oneof![any::<u8>(), b' '..b':', Just(b'\n')]), 1..4,
        ),
    ) {
        let mut text = Vec::new();
        market::write(&mut text, &network(6, 1)).unwrap();
        damage.into_iter().for_each(|(place, byte)| *place.get_mut(&mut text) = byte);
        match read(&text) {
            Ok(matrix) => prop_assert!(dense(matrix).iter().all(|value| value.is_finite())),
            Err(error) => prop_assert!(matches!(error, Error::Format { line: 1.., column: 1.., .. }), "{error}"),
        }
    }
}
