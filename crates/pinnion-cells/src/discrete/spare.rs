//! Conditions that a face has to spare, and so may not impose: from a state to how far it misses them.

use std::collections::BTreeMap;

use pinnion_lang::Symbol;

use super::element::Evaluation;
use super::{Scales, Space};
use crate::failure::Result;
use crate::weak::{Condition, side_of};

/// By how much the corrected traces miss a condition.
#[derive(Default)]
pub(crate) struct Miss {
    /// The integral over each face of the relative change in the fields that would make that up, with the face's cells.
    pub faces: Vec<(Vec<usize>, f64)>,
    measure: f64,
}

impl Miss {
    pub fn mean(&self) -> f64 {
        self.faces.iter().map(|face| face.1).sum::<f64>() / self.measure
    }
}

impl Space {
    pub fn misses(&self, state: &[f64], scales: &Scales) -> Result<BTreeMap<Condition, Miss>> {
        let mut found: BTreeMap<Condition, Miss> = BTreeMap::new();
        for element in self.model.elements.iter().filter(|own| own.form.conditions.len() > own.form.corrections) {
            let form = &element.form;
            let evaluation = Evaluation::new(self, element, state, 1.0)?;
            let outputs = evaluation.whole();
            let (misses, slopes) = outputs[form.tests.len()..].split_at(form.conditions.len());
            let mut sizes = vec![vec![0.0; evaluation.weights().len()]; misses.len()];
            for (&(row, variable), slope) in form.whole.slopes.iter().zip(slopes) {
                if let (Some(row), Symbol::Field(term)) = (row.checked_sub(form.tests.len()), &form.inputs[variable]) {
                    let change =
                        scales.fields[side_of(term).1] / self.model.length.powi(term.derivative.order() as i32);
                    sizes[row].iter_mut().zip(slope).for_each(|(size, slope)| *size += slope.abs() * change);
                }
            }
            let cells: Vec<usize> = evaluation.blocks[..evaluation.sides.len()].iter().map(|block| block.0).collect();
            for ((&condition, misses), sizes) in form.conditions.iter().zip(misses).zip(sizes) {
                let points = misses.iter().zip(sizes).zip(evaluation.weights()).filter(|point| *point.0.0 != 0.0);
                let own = found.entry(condition).or_default();
                own.faces.push((cells.clone(), points.map(|((miss, size), weight)| weight * miss.abs() / size).sum()));
                own.measure += evaluation.weights().iter().sum::<f64>();
            }
        }
        found.remove(&Condition::Closure);
        Ok(found)
    }
}
