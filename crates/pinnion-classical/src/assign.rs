//! The assignment problem, by shortest augmenting paths.

/// A column of its own for each row, at the least total cost. There must be no more rows than columns.
pub(crate) fn cheapest(rows: usize, columns: usize, cost: impl Fn(usize, usize) -> i64) -> Vec<usize> {
    let costs: Vec<Vec<i64>> = (0..rows).map(|row| (0..columns).map(|column| cost(row, column)).collect()).collect();
    let mut chosen: Vec<usize> = Vec::with_capacity(rows);
    for (row, own) in costs.iter().enumerate() {
        // For each column, the least that it costs to fill it, and the row that then moves there.
        let mut paths: Vec<(i64, usize)> = own.iter().map(|&cost| (cost, row)).collect();
        let mut shortened = true;
        while std::mem::take(&mut shortened) {
            for (mover, &from) in chosen.iter().enumerate() {
                let vacated = paths[from].0 - costs[mover][from];
                for (path, cost) in paths.iter_mut().zip(&costs[mover]) {
                    if vacated + cost < path.0 {
                        (*path, shortened) = ((vacated + cost, mover), true);
                    }
                }
            }
        }
        let free = (0..columns).filter(|column| !chosen.contains(column));
        let mut column = free.min_by_key(|&column| paths[column].0).expect("there are enough columns");
        while paths[column].1 != row {
            column = std::mem::replace(&mut chosen[paths[column].1], column);
        }
        chosen.push(column);
    }
    chosen
}
