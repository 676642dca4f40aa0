use pinnion_table::{Table, TableError};

fn find(header: &str, wanted: &[&str]) -> Result<Vec<Option<usize>>, TableError> {
    let values = vec!["1"; header.split(',').count()].join(",");
    Table::from_bytes("data", format!("{header}\n{values}\n").as_bytes())?.header().find(wanted)
}

#[test]
fn the_closest_spelling_wins() {
    assert_eq!(find("T,t", &["t", "T"]).unwrap(), [Some(1), Some(0)]);
    assert_eq!(find("T [K],t (s),X", &["x", "t", "T"]).unwrap(), [Some(2), Some(1), Some(0)]);
    assert_eq!(find("x [mm],X,x", &["x"]).unwrap(), [Some(2)]);
    assert_eq!(find("K (W/(m K)),u (1)", &["k", "u (1)", "k"]).unwrap(), [Some(0), Some(1), Some(0)]);
}

#[test]
fn a_taken_column_is_not_offered_again() {
    assert_eq!(find("x,T [K]", &["t", "T"]).unwrap(), [None, Some(1)]);
    assert_eq!(find("x,t", &["T", "t"]).unwrap(), [None, Some(1)]);
}

#[test]
fn ambiguity_is_an_error_only_for_wanted_names() {
    let twice = find("T [K],T [°C],x", &["T"]).unwrap_err().to_string();
    assert_eq!(twice, "data:1: `T` could be column 1 (T [K]) or column 2 (T [°C]); rename one of them");
    assert!(find("RE,x", &["Re", "re"]).unwrap_err().to_string().contains("column 1 (RE) could be `Re` or `re`"));
    assert_eq!(find("u,u,x", &["x"]).unwrap(), [Some(2)]);
}
