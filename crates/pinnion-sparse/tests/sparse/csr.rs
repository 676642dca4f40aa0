use pinnion_sparse::{Csr, Error};

#[test]
fn unsorted_duplicates_are_summed_and_zeros_are_kept() {
    let a = Csr::from_raw(2, 3, &[0, 3, 5], &[2, 0, 2, 1, 1], &[1.0, 0.0, 2.0, 4.0, -4.0]).unwrap();
    assert_eq!(a.triplets().collect::<Vec<_>>(), [(0, 0, 0.0), (0, 2, 3.0), (1, 1, 0.0)]);
    assert_eq!(a.row_offsets(), [0, 2, 3]);
    assert_eq!([(0, 2), (1, 0), (2, 0), (9, 0)].map(|(i, j)| a.position(i, j)), [Some(1), None, None, None]);
    assert_eq!(a.multiply(&[1.0, 2.0, 3.0]).unwrap(), [9.0, 0.0]);
}

#[test]
fn bad_arrays_are_refused() {
    let build = |offsets: &[usize], columns: &[usize]| Csr::from_raw(2, 2, offsets, columns, &[1.0, 1.0]).unwrap_err();
    assert_eq!(build(&[1, 1, 2], &[0, 1]), Error::BadOffsets { index: 0 });
    assert_eq!(build(&[0, 3, 2], &[0, 1]), Error::BadOffsets { index: 1 });
    assert_eq!(build(&[0, 1, 1], &[0, 1]), Error::BadOffsets { index: 2 });
    assert_eq!(build(&[0, 1, 2], &[0, 2]), Error::IndexOutOfRange { row: 1, column: 2, rows: 2, columns: 2 });
    assert!(matches!(build(&[0, 2], &[0, 1]), Error::WrongLength { expected: 3, found: 2, .. }));
    assert!(matches!(build(&[0, 1, 2], &[0]), Error::WrongLength { .. }));
}

#[test]
fn bad_triplets_are_refused() {
    assert_eq!(Csr::from_triplets(2, 2, [(1, 0, f64::NAN)]), Err(Error::NotFinite { row: 1, column: 0 }));
    assert_eq!(Csr::from_triplets(1, 1, [(0, 0, f64::MAX); 2]), Err(Error::NotFinite { row: 0, column: 0 }));
    assert!(matches!(Csr::<f64>::from_triplets(usize::MAX, 1, []), Err(Error::TooLarge { .. })));
}
