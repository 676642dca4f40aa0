//! Solves the flow in a gas network: steady, for many demands at once, or through time.

mod flow;
mod network;

use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use lexopt::prelude::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::flow::{Flow, TimeStep};
use crate::network::{Network, positive};

type Result<T, E = Box<dyn std::error::Error>> = std::result::Result<T, E>;

const USAGE: &str = "\
Usage: gas_network DIR --gas-constant R --temperature T [--scenarios N | --hours H]

Reads DIR/nodes.csv and DIR/pipes.csv, and prints each node's absolute pressure. R is in J/(kg K), T in kelvin.

  --scenarios N  Solves N demands at once: the file's, then each node's times a random factor from 0.5 to 1.5.
  --hours H      Starts from steady flow at half the demand, steps to the full demand, and follows H hours.";

/// The longest time step.
const STEP_SECONDS: f64 = 60.0;
/// Scenarios are solved this many at a time, which bounds the memory.
const SCENARIOS_AT_ONCE: usize = 1024;

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn is_closed_pipe(error: &std::io::Error) -> bool {
    error.kind() == std::io::ErrorKind::BrokenPipe
}

fn run() -> Result<()> {
    let (mut folder, mut gas_constant, mut temperature, mut scenarios, mut hours) = (None, None, None, None, None);
    let mut arguments = lexopt::Parser::from_env();
    let mut out = BufWriter::new(std::io::stdout().lock());
    while let Some(argument) = arguments.next()? {
        match argument {
            Long("gas-constant") => gas_constant = Some(positive(&arguments.value()?.string()?)?),
            Long("temperature") => temperature = Some(positive(&arguments.value()?.string()?)?),
            Long("scenarios") => scenarios = Some(arguments.value()?.parse::<usize>()?),
            Long("hours") => hours = Some(positive(&arguments.value()?.string()?)?),
            Short('h') | Long("help") => return Ok(writeln!(out, "{USAGE}")?),
            Value(path) if folder.is_none() => folder = Some(PathBuf::from(path)),
            _ => return Err(argument.unexpected().into()),
        }
    }
    let (Some(folder), Some(gas_constant), Some(temperature)) = (folder, gas_constant, temperature) else {
        return Err(format!("a folder, --gas-constant and --temperature are needed\n\n{USAGE}").into());
    };

    let network = Network::read(&folder, gas_constant * temperature)?;
    let demand: Vec<f64> = network.nodes.iter().map(|node| node.demand).collect();
    let mut flow = Flow::new(&network)?;
    let mut state = steady(&mut flow, &demand)?;
    match (scenarios, hours) {
        (None, None) => {}
        (Some(_), Some(_)) => return Err("give --scenarios or --hours, not both".into()),
        (Some(count), None) => return print_scenarios(&mut out, &network, &flow, &state, count),
        (None, Some(hours)) => {
            let (end, imbalance) = step_in_demand(&mut flow, &demand, hours)?;
            let gap = largest_difference(&flow.pressures(&end)?, &flow.pressures(&state)?);
            eprintln!("after {hours} h: mass is conserved to {imbalance:.1e}; steady flow is {gap:.1e} Pa away");
            state = end;
        }
    }
    let pressures = flow.pressures(&state)?;
    writeln!(out, "id,pressure_pa")?;
    for (node, pressure) in network.nodes.iter().zip(pressures) {
        writeln!(out, "{},{pressure}", node.id)?;
    }
    Ok(out.flush()?)
}

fn steady(flow: &mut Flow<'_>, demand: &[f64]) -> Result<Vec<f64>> {
    let mut state = flow.at_rest();
    flow.solve(&mut state, demand, None)?;
    Ok(state)
}

fn print_scenarios(out: &mut dyn Write, network: &Network, flow: &Flow<'_>, start: &[f64], count: usize) -> Result<()> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    writeln!(out, "scenario,id,pressure_pa")?;
    for first in (0..count).step_by(SCENARIOS_AT_ONCE) {
        let scenarios = first..count.min(first + SCENARIOS_AT_ONCE);
        let mut factor = |scenario| if scenario == 0 { 1.0 } else { random.random_range(0.5..1.5) };
        let demands: Vec<Vec<f64>> =
            scenarios.clone().map(|k| network.nodes.iter().map(|node| node.demand * factor(k)).collect()).collect();
        for (scenario, state) in scenarios.zip(flow.solve_scenarios(start, &demands)?) {
            let pressures = flow.pressures(&state).map_err(|error| format!("scenario {scenario}: {error}"))?;
            for (node, pressure) in network.nodes.iter().zip(pressures) {
                writeln!(out, "{scenario},{},{pressure}", node.id)?;
            }
        }
    }
    Ok(out.flush()?)
}

/// Returns the last state, and the gas that is unaccounted for as a share of what the pipes held at first.
fn step_in_demand(flow: &mut Flow<'_>, demand: &[f64], hours: f64) -> Result<(Vec<f64>, f64)> {
    let half: Vec<f64> = demand.iter().map(|demand| demand / 2.0).collect();
    let mut state = steady(flow, &half)?;
    let steps = (hours * 3600.0 / STEP_SECONDS).ceil();
    let (seconds, stored) = (hours * 3600.0 / steps, flow.stored(&state)?);
    let mut gained = 0.0;
    for _ in 0..steps as u64 {
        let start = flow.pressures(&state)?;
        flow.solve(&mut state, demand, Some(&TimeStep { seconds, start: &start }))?;
        gained += seconds * flow.net_supply(&state, demand);
    }
    let imbalance = (flow.stored(&state)? - stored - gained).abs() / stored;
    Ok((state, imbalance))
}

fn largest_difference(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).max_by(f64::total_cmp).unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::{Node, Pipe};

    fn town() -> (Network, Vec<f64>) {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/gas_network/town");
        let network = Network::read(folder.as_ref(), 507.0 * 283.15).unwrap();
        let demand = network.nodes.iter().map(|node| node.demand).collect();
        (network, demand)
    }

    #[test]
    fn parallel_pipes_share_the_flow_by_their_resistances() {
        let node = |fixed_pressure| Node { id: String::new(), demand: 3.0, fixed_pressure, capacity: 1.0 };
        let pipes = [1e9, 4e9].map(|resistance| Pipe { from: 0, to: 1, resistance }).into();
        let network = Network { nodes: vec![node(Some(2e5)), node(None)], pipes };
        let state = steady(&mut Flow::new(&network).unwrap(), &[0.0, 3.0]).unwrap();
        assert!(largest_difference(&state[..2], &[2.0, 1.0]) < 1e-12);
        assert!((state[3] / 3.6e10 - 1.0).abs() < 1e-13);
    }

    #[test]
    fn a_step_in_demand_conserves_mass_and_settles() {
        let (network, demand) = town();
        let mut flow = Flow::new(&network).unwrap();
        let target = steady(&mut flow, &demand).and_then(|state| flow.pressures(&state)).unwrap();
        for (hours, gap) in [(0.01, 100.0..1e5), (3.0, 0.0..1e-6)] {
            let (end, imbalance) = step_in_demand(&mut flow, &demand, hours).unwrap();
            assert!(imbalance < 1e-10);
            assert!(gap.contains(&largest_difference(&flow.pressures(&end).unwrap(), &target)));
        }
    }

    #[test]
    fn scenarios_agree_with_single_solves() {
        let (network, demand) = town();
        let mut flow = Flow::new(&network).unwrap();
        let vary = |k: usize| demand.iter().enumerate().map(|(i, d)| d * (0.5 + 0.1 * ((i * k) % 9) as f64)).collect();
        let demands: Vec<Vec<f64>> = (0..11).map(vary).collect();
        for (state, demand) in flow.solve_scenarios(&flow.at_rest(), &demands).unwrap().iter().zip(&demands) {
            let alone = steady(&mut flow, demand).unwrap();
            assert!(largest_difference(&flow.pressures(state).unwrap(), &flow.pressures(&alone).unwrap()) < 1e-6);
        }
    }

    #[test]
    fn a_part_that_is_cut_off_is_named() {
        let (mut network, demand) = town();
        network.pipes.remove(8);
        let message = steady(&mut Flow::new(&network).unwrap(), &demand).unwrap_err().to_string();
        assert!(message.starts_with("node hill is") || message.starts_with("node farm is"), "{message}");
    }
}
