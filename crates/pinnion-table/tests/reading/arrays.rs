use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;

use crate::{assert_reads, assert_refuses, columns, zipped};

/// A name, a shape, and the values in the order of the file.
pub(crate) type Variable<'a> = (&'a str, &'a [usize], &'a [f64]);

const XTU: &[&str] = &["x", "t", "u"];
const UNROLLED: &[&[f64]] =
    &[&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], &[5.0, 6.0, 7.0, 5.0, 6.0, 7.0], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]];
const X: Variable = ("x", &[2, 1], &[0.0, 1.0]);
const T: Variable = ("t", &[1, 3], &[5.0, 6.0, 7.0]);
pub(crate) const MATLAB_GRID: &[Variable] = &[X, T, ("u", &[2, 3], &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0])];

fn doubles(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub(crate) fn npy(descriptor: &str, fortran_order: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape = shape.iter().fold(String::new(), |text, length| format!("{text}{length}, "));
    let header = format!("{{'descr': '{descriptor}', 'fortran_order': {fortran_order}, 'shape': ({shape}), }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn npz_in_order(variables: &[Variable], fortran_order: &str) -> Vec<u8> {
    let entry =
        |&(name, shape, values): &Variable| (format!("{name}.npy"), npy("<f8", fortran_order, shape, &doubles(values)));
    zipped(variables.iter().map(entry))
}

pub(crate) fn npz(variables: &[Variable]) -> Vec<u8> {
    npz_in_order(variables, "False")
}

fn element(kind: u32, content: &[u8]) -> Vec<u8> {
    let size = content.len() as u32;
    let tag = if size <= 4 {
        (kind | size << 16).to_le_bytes().to_vec()
    } else {
        [kind, size].map(u32::to_le_bytes).concat()
    };
    let mut bytes = [&tag, content].concat();
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

fn matrix(flags: u32, name: &str, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let shape: Vec<_> = shape.iter().flat_map(|&length| (length as u32).to_le_bytes()).collect();
    let flags = element(6, &[flags, 0].map(u32::to_le_bytes).concat());
    element(14, &[&flags, &element(5, &shape), &element(1, name.as_bytes()), data].concat())
}

pub(crate) fn mat(variables: &[Variable], compressed: bool) -> Vec<u8> {
    let mut file = [format!("{:124}", "MATLAB 5.0 MAT-file").as_bytes(), b"\x00\x01IM"].concat();
    for &(name, shape, values) in variables {
        let mut variable = matrix(6, name, shape, &element(9, &doubles(values)));
        if compressed {
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&variable).unwrap();
            variable = encoder.finish().unwrap();
            file.extend([15, variable.len() as u32].map(u32::to_le_bytes).concat());
        }
        file.extend(variable);
    }
    file
}

#[test]
fn a_grid_unrolls_in_either_memory_order() {
    assert_reads(npz(&[X, T, ("u", &[2, 3], UNROLLED[2])]), XTU, UNROLLED);
    assert_reads(npz_in_order(MATLAB_GRID, "True"), XTU, UNROLLED);
    assert_reads(mat(MATLAB_GRID, false), XTU, UNROLLED);
    assert_reads(mat(MATLAB_GRID, true), XTU, UNROLLED);
}

#[test]
fn axes_are_matched_by_length() {
    let file = npz(&[X, T, ("v", &[3, 2], &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]), ("u", &[2, 3], UNROLLED[2])]);
    let read = columns(&file, &["x", "t", "u", "v"]).unwrap();
    let mut rows: Vec<_> = (0..6).map(|row| read.iter().map(|column| column[row]).collect::<Vec<_>>()).collect();
    rows.sort_by(|a, b| a[2].total_cmp(&b[2]));
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(*row, [0, 1, 2, 2].map(|column| UNROLLED[column][index]));
    }
    let extras = npz(&[X, T, ("u", &[2, 3], UNROLLED[2]), ("nu", &[], &[0.1]), ("w", &[4], &[0.0; 4])]);
    assert_reads(&extras, &["nu"], &[&[0.1; 6]]);
    assert_refuses(&extras, &["w"], "`w` has 4 values, which does not fit the 2 × 3");
}

#[test]
fn a_square_grid_needs_full_coordinates() {
    let u: Variable = ("u", &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    assert_refuses(npz(&[X, ("t", &[2], &[5.0, 6.0]), u]), XTU, "fits more than one axis of the 2 × 2 grid");
    let (x, t) = ([0.0, 1.0, 0.0, 1.0], [5.0, 5.0, 6.0, 6.0]);
    assert_reads(npz(&[("X", &[2, 2], &x), ("T", &[2, 2], &t), u]), XTU, &[&x, &t, u.2]);
}

#[test]
fn a_list_of_points_is_not_taken_for_a_grid() {
    let (points, u) = ([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0], [3.0, 1.0, 4.0, 1.5]);
    let expected: &[&[f64]] = &[&[0.0, 2.0, 4.0, 6.0], &[1.0, 3.0, 5.0, 7.0], &u];
    let file = npz(&[("X", &[4, 2], &points), ("u", &[4], &u), ("bounds", &[2], &[0.0, 7.0])]);
    assert_reads(file, &["X.1", "X.2", "u"], expected);
    assert_reads(npy("<f8", "False", &[4, 2], &doubles(&points)), &[], &expected[..2]);
}

#[test]
fn other_number_types_are_converted() {
    assert_reads(npy(">i2", "False", &[2], &[0xff, 0xfe, 1, 0]), &[], &[&[-2.0, 256.0]]);
    assert_reads(npy("<f4", "False", &[1], &0.25_f32.to_le_bytes()), &[], &[&[0.25]]);
    let complex = zipped([("psi.npy".to_owned(), npy("<c16", "False", &[2], &doubles(&[1.0, 2.0, 3.0, 4.0])))]);
    assert_reads(complex, &["psi.re", "psi.im"], &[&[1.0, 3.0], &[2.0, 4.0]]);

    let small_parts = [element(1, &[0xff, 3]), element(2, &[0xff, 4])].concat();
    let file =
        [mat(&[], false), matrix(0x806, "psi", &[1, 2], &small_parts), matrix(2, "setup", &[1, 1], &[])].concat();
    assert_reads(&file, &["psi.re", "psi.im"], &[&[-1.0, 3.0], &[255.0, 4.0]]);
    assert_refuses(&file, &["setup"], "`setup` is a struct");
}

#[test]
fn damage_is_refused() {
    for file in [mat(MATLAB_GRID, false), mat(MATLAB_GRID, true), npz(MATLAB_GRID), npy("<f8", "False", &[2], &[0; 16])]
    {
        assert_refuses(&file[..file.len() - 8], &[], "damaged or cut off");
    }
    assert_refuses(npz(&[X, ("u", &[2], &[1.0, f64::INFINITY])]), &["u"], "`u` holds an infinite value");
    assert_refuses(zipped([("a.csv".to_owned(), b"1,2".to_vec())]), &[], "neither .xlsx nor .npz");
}
