//! `pinnion check`

use std::path::PathBuf;

use super::{Exit, output};
use crate::{Problem, Result};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The problem file
    problem: PathBuf,
    /// Print what was understood as one JSON object
    #[arg(long)]
    json: bool,
}

impl Arguments {
    pub fn run(self) -> Result<Exit> {
        let problem = Problem::read(&self.problem)?;
        output::warn(&problem.warnings());
        if self.json { output::print_json(&understood(&problem)) } else { output::print(&problem) }?;
        Ok(Exit::Done)
    }
}

fn understood(problem: &Problem) -> serde_json::Value {
    let pinnion_problem::Problem { title, domain, fields, unknowns, .. } = &*problem.0;
    serde_json::json!({
        "title": title,
        "coordinates": domain.axes().iter().map(|axis| &axis.name).collect::<Vec<_>>(),
        "fields": fields.iter().filter(|field| !field.hidden).map(|field| &field.name).collect::<Vec<_>>(),
        "unknowns": unknowns.iter().filter(|unknown| !unknown.hidden).map(|unknown| &unknown.name).collect::<Vec<_>>(),
        "volume": domain.volume(),
        "warnings": problem.warnings(),
    })
}
