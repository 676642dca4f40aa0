//! Unrolls arrays into a table: a row per point of their grid or, where they form none, per index.

use std::cmp::Reverse;

use crate::array::Array;
use crate::error::{Fault, excerpt};
use crate::header::Header;
use crate::limits;
use crate::table::{Column, Table};

/// An axis this short is likely to count components, as in an N × 3 list of points.
const MOST_COMPONENTS: usize = 3;

/// A column as a view of an array.
struct View<'a> {
    name: String,
    array: &'a Array,
    offset: usize,
    /// The step in the array along each axis of the grid.
    strides: Result<Vec<usize>, Fault>,
}

pub(crate) fn unroll(file: &str, arrays: &[Array]) -> Result<Table, Fault> {
    limits::check_columns(arrays.len())?;
    if let [Array { values: Err(fault), .. }] = arrays {
        return Err(fault.clone());
    }
    let mut by_size: Vec<_> = arrays.iter().collect();
    by_size.sort_by_key(|array| Reverse(array.size()));
    let Some(largest) = by_size.first() else { return Err(Fault::new("the file holds no arrays")) };
    let gridded = by_size.iter().find(|array| array.shape.len() > 1 && has_coordinates(&array.shape, arrays));
    let grid = match gridded {
        Some(array) => array.shape.clone(),
        None => vec![list_length(largest, arrays)],
    };
    let views: Vec<_> = arrays.iter().flat_map(|array| views(array, &grid)).take(limits::COLUMNS + 1).collect();
    let rows = grid.iter().product();
    limits::check_columns(views.len())?;
    limits::check_cells(rows, views.iter().filter(|view| view.strides.is_ok()).count())?;
    let columns = views.iter().map(|view| gather(view, &grid)).collect();
    let header = Header { file: file.to_owned(), names: views.into_iter().map(|view| view.name).collect(), line: None };
    Ok(Table::new(header, columns, (1..=rows).collect()))
}

/// Whether each axis has coordinates: a vector of its length, or an array as from `meshgrid`.
fn has_coordinates(shape: &[usize], arrays: &[Array]) -> bool {
    let may_be_components = shape.iter().any(|&length| length <= MOST_COMPONENTS);
    (0..shape.len()).all(|axis| {
        arrays.iter().any(|array| {
            let Ok(values) = &array.values else { return false };
            let is_ordered = || values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b);
            let is_vector = array.shape == [shape[axis]] && (!may_be_components || is_ordered());
            is_vector || (array.shape == shape && varies_only_along(values, array.strides[axis], shape[axis]))
        })
    })
}

fn varies_only_along(values: &[f64], stride: usize, length: usize) -> bool {
    values[0] != values[stride]
        && values.iter().enumerate().all(|(index, &value)| value == values[index / stride % length * stride])
}

/// The number of rows where there is no grid: the largest array's axis that a vector matches, else its longest.
fn list_length(largest: &Array, arrays: &[Array]) -> usize {
    let has_vector = |length: usize| length > MOST_COMPONENTS && arrays.iter().any(|array| array.shape == [length]);
    largest.shape.iter().copied().max_by_key(|&length| (has_vector(length), length)).unwrap_or(1)
}

/// An array's column or, for a matrix in a list, the columns `name.1`, `name.2` and so on.
fn views<'a>(array: &'a Array, grid: &[usize]) -> Box<dyn Iterator<Item = View<'a>> + 'a> {
    let along = array.shape.iter().position(|&length| [length] == grid);
    let Some(along) = along.filter(|_| array.shape.len() == 2) else {
        return Box::new(std::iter::once(View {
            name: array.name.clone(),
            array,
            offset: 0,
            strides: align(array, grid),
        }));
    };
    Box::new((0..array.shape[1 - along]).map(move |index| View {
        name: format!("{}.{}", array.name, index + 1),
        array,
        offset: index * array.strides[1 - along],
        strides: Ok(vec![array.strides[along]]),
    }))
}

/// Matches an array's axes to the grid's by their lengths. It is constant along the others.
fn align(array: &Array, grid: &[usize]) -> Result<Vec<usize>, Fault> {
    if array.shape == grid {
        return Ok(array.strides.clone());
    }
    let describe = |shape: &[usize]| shape.iter().map(usize::to_string).collect::<Vec<_>>().join(" × ");
    let refuse = |why: String| {
        Err(Fault::new(format!("`{}` has {} values, {why}", excerpt(&array.name), describe(&array.shape))))
    };
    let mut strides = vec![0; grid.len()];
    for (&length, &stride) in array.shape.iter().zip(&array.strides) {
        let mut axes = (0..grid.len()).filter(|&axis| grid[axis] == length);
        match (axes.next(), axes.next()) {
            (Some(axis), None) if strides[axis] == 0 => strides[axis] = stride,
            (Some(_), Some(_)) => {
                return refuse(format!(
                    "which fits more than one axis of the {} grid; save every coordinate as a full array, as \
                     `meshgrid` makes them",
                    describe(grid)
                ));
            }
            _ => return refuse(format!("which does not fit the {} of the other arrays", describe(grid))),
        }
    }
    Ok(strides)
}

/// The view's values, with the grid's last axis running fastest.
fn gather(view: &View<'_>, grid: &[usize]) -> Column {
    let values = view.array.values.as_ref().map_err(Fault::clone)?;
    let strides = view.strides.as_ref().map_err(Fault::clone)?;
    let value = |row: usize| {
        let step = |(rest, index): (usize, usize), (length, stride): (&usize, &usize)| {
            (rest / length, index + rest % length * stride)
        };
        values[grid.iter().zip(strides).rev().fold((row, view.offset), step).1]
    };
    Ok((0..grid.iter().product()).map(value).collect())
}
