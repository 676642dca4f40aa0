//! A network of pipes, read from `nodes.csv` and `pipes.csv`.

use std::collections::HashMap;
use std::f64::consts::PI;
use std::path::Path;

use crate::Result;

pub struct Node {
    pub id: String,
    /// In kg/s.
    pub demand: f64,
    /// Absolute, in Pa.
    pub fixed_pressure: Option<f64>,
    /// The gas that half of each adjoining pipe holds, in kg/Pa.
    pub capacity: f64,
}

pub struct Pipe {
    pub from: usize,
    pub to: usize,
    /// K in p_from² − p_to² = K q|q|.
    pub resistance: f64,
}

pub struct Network {
    pub nodes: Vec<Node>,
    pub pipes: Vec<Pipe>,
}

impl Network {
    /// `rt` is the gas constant times the temperature, in J/kg.
    pub fn read(folder: &Path, rt: f64) -> Result<Self> {
        let (mut nodes, mut pipes, mut numbers) = (Vec::new(), Vec::new(), HashMap::new());
        let columns = ["id", "demand_kg_per_s", "fixed_pressure_pa"];
        for_each_row(&folder.join("nodes.csv"), columns, |[id, demand, pressure]| {
            if numbers.insert(id.to_owned(), nodes.len()).is_some() {
                return Err(format!("the node `{id}` is listed twice").into());
            }
            let demand = if demand.is_empty() { 0.0 } else { number(demand)? };
            let fixed_pressure = (!pressure.is_empty()).then(|| positive(pressure)).transpose()?;
            nodes.push(Node { id: id.to_owned(), demand, fixed_pressure, capacity: 0.0 });
            Ok(())
        })?;

        let columns = ["from", "to", "length_m", "diameter_m", "friction"];
        for_each_row(&folder.join("pipes.csv"), columns, |[from, to, length, diameter, friction]| {
            let node = |id: &str| numbers.get(id).copied().ok_or_else(|| format!("nodes.csv has no node `{id}`"));
            let (from, to, length, diameter) = (node(from)?, node(to)?, positive(length)?, positive(diameter)?);
            for end in [from, to] {
                nodes[end].capacity += PI * diameter.powi(2) * length / 8.0 / rt;
            }
            let resistance = 16.0 * positive(friction)? * length * rt / (PI * PI * diameter.powi(5));
            pipes.push(Pipe { from, to, resistance });
            Ok(())
        })?;
        if let Some(node) = nodes.iter().find(|node| node.capacity == 0.0) {
            return Err(format!("no pipe reaches the node `{}`", node.id).into());
        }
        if nodes.iter().all(|node| node.fixed_pressure.is_none()) {
            return Err("the network needs at least one node with a fixed pressure".into());
        }
        Ok(Self { nodes, pipes })
    }
}

fn for_each_row<const N: usize>(
    path: &Path,
    names: [&str; N],
    mut take: impl FnMut([&str; N]) -> Result<()>,
) -> Result<()> {
    let mut read = || -> Result<()> {
        let text = std::fs::read(path)?;
        let delimiter = text.iter().copied().find(|byte| b",;\t".contains(byte)).unwrap_or(b',');
        let mut reader =
            csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).flexible(true).from_reader(&text[..]);
        let mut columns = [0; N];
        for (column, name) in columns.iter_mut().zip(names) {
            let found = reader.headers()?.iter().position(|header| header.eq_ignore_ascii_case(name));
            *column = found.ok_or_else(|| format!("the first line names no column `{name}`"))?;
        }
        let width = reader.headers()?.len();
        for record in reader.records() {
            let record = record?;
            let line = record.position().map_or(0, csv::Position::line);
            if record.iter().skip(width).any(|cell| !cell.is_empty()) {
                return Err(format!("line {line} has more values than the first line has names").into());
            }
            if record.iter().any(|cell| !cell.is_empty()) {
                let cells = columns.map(|column| record.get(column).unwrap_or(""));
                take(cells).map_err(|error| format!("line {line}: {error}"))?;
            }
        }
        Ok(())
    };
    read().map_err(|error| format!("{}: {error}", path.display()).into())
}

fn number(text: &str) -> Result<f64> {
    Ok(text.parse().ok().filter(|value: &f64| value.is_finite()).ok_or_else(|| format!("`{text}` is not a number"))?)
}

pub fn positive(text: &str) -> Result<f64> {
    Ok(Some(number(text)?).filter(|&value| value > 0.0).ok_or_else(|| format!("`{text}` must be above zero"))?)
}
