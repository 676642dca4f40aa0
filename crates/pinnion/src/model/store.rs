//! The saved form of a model, which `docs/model-format.md` describes.
//!
//! The weights are written first, under a name made from their contents, and then the description that names them is
//! renamed into place. So at every instant the folder holds the old model or the new one.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use pinnion_problem::Sources;
use safetensors::tensor::{Dtype, SafeTensors, TensorView};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Folder, Model, Piece};
use crate::{Error, Problem, Progress, Result, Summary};

const DESCRIPTION: &str = "model.json";
const FORMAT: &str = "pinnion-model";
const VERSION: u32 = 1;
const CHECKSUM_KEY: &str = "\"checksum\"";
const FILE_PREFIX: &str = "file.";

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct Description {
    #[serde(flatten)]
    header: Header,
    summary: Summary,
    problem_name: String,
    problem: String,
    pieces: Vec<Piece>,
    history: Vec<Progress>,
    weights: String,
    /// Of all that comes before it, so it stays last.
    checksum: String,
}

fn weights_name(bytes: &[u8]) -> String {
    format!("weights-{:016x}.safetensors", xxh3_64(bytes))
}

/// White space does not count, so a copy whose line ends were converted still opens.
fn checksum(description: &str) -> String {
    let before = description.rsplit_once(CHECKSUM_KEY).map_or(description, |(before, _)| before);
    format!("{:016x}", xxh3_64(&before.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>()))
}

/// The name, shape and place among the piece's parameters of each tensor, in order.
fn tensors(index: usize, piece: &Piece) -> Vec<(String, Vec<usize>, Range<usize>)> {
    let layout = piece.layout();
    let mut tensors = Vec::new();
    for (number, network) in layout.networks().iter().enumerate() {
        for (depth, layer) in network.layers.iter().enumerate() {
            let name = format!("piece{index}.network{number}.layer{depth}");
            tensors.push((format!("{name}.weight"), vec![layer.outputs, layer.inputs], layer.weights()));
            tensors.push((format!("{name}.bias"), vec![layer.outputs], layer.biases()));
        }
    }
    tensors.push((format!("piece{index}.unknowns"), vec![layout.scalars().len()], layout.scalars()));
    tensors
}

pub(super) fn save(model: &Model, folder: &Folder) -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| Error::writing(folder.path(), cause);
    let sources = &model.problem.0.sources;
    let mut contents = Vec::new();
    for (index, piece) in model.pieces.iter().enumerate() {
        for (name, shape, range) in tensors(index, piece) {
            contents.push((
                name,
                Dtype::F64,
                shape,
                piece.parameters[range].iter().flat_map(|x| x.to_le_bytes()).collect(),
            ));
        }
    }
    contents.extend(
        sources
            .files
            .iter()
            .map(|(name, bytes)| (format!("{FILE_PREFIX}{name}"), Dtype::U8, vec![bytes.len()], bytes.to_vec())),
    );
    let views =
        contents.iter().map(|(name, kind, shape, bytes)| Ok((name, TensorView::new(*kind, shape.clone(), bytes)?)));
    let views = views.collect::<std::result::Result<Vec<_>, safetensors::SafeTensorError>>();
    let weights = views.and_then(|views| safetensors::serialize(views, None)).map_err(|cause| failed(&cause))?;

    let mut description = Description {
        header: Header { format: FORMAT.into(), version: VERSION },
        summary: model.summary.clone(),
        problem_name: sources.name.clone(),
        problem: sources.text.clone(),
        pieces: model.pieces.clone(),
        history: model.history.clone(),
        weights: weights_name(&weights),
        checksum: String::new(),
    };
    let text = |description: &Description| serde_json::to_string_pretty(description).map_err(|cause| failed(&cause));
    description.checksum = checksum(&text(&description)?);
    folder.write(&description.weights, &weights)?;
    folder.write(DESCRIPTION, (text(&description)? + "\n").as_bytes())?;
    let is_ours = |name: &str| {
        name.len() == description.weights.len() && name.starts_with("weights-") && name.ends_with(".safetensors")
    };
    folder
        .names()
        .iter()
        .filter(|name| is_ours(name) && **name != description.weights)
        .try_for_each(|name| folder.remove(name))
}

pub(super) fn load(folder: &Path) -> Result<Model> {
    // A run that saves between our two reads takes the old weights away, and then a second look finds the new ones.
    read(folder).or_else(|_| read(folder))
}

fn read(folder: &Path) -> Result<Model> {
    let path = folder.join(DESCRIPTION);
    let bytes = std::fs::read(&path).map_err(|cause| {
        Error::input(format!("there is no model in {}: cannot read {}: {cause}", folder.display(), path.display()))
            .help("give the folder that `pinnion solve` wrote")
    })?;
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::input(format!("the model in {} is damaged: {cause}", folder.display()))
            .help("copy the folder again, or solve again")
    };
    let text = pinnion_table::decode_text(&bytes);
    let unreadable = |cause: serde_json::Error| damaged(&format!("{DESCRIPTION}: {cause}"));
    let Header { format, version } = serde_json::from_str(&text).map_err(unreadable)?;
    if format != FORMAT {
        return Err(Error::input(format!("{} holds a `{format}`, not the solution of a problem", folder.display())));
    }
    if version > VERSION {
        let message = format!(
            "the model in {} has format version {version}, and this pinnion reads up to {VERSION}",
            folder.display()
        );
        return Err(Error::input(message).help("update pinnion"));
    }
    let mut description: Description = serde_json::from_str(&text).map_err(unreadable)?;
    if description.checksum != checksum(&text) {
        return Err(damaged(&format!("{DESCRIPTION} has been altered")));
    }
    let name = &description.weights;
    let weights = std::fs::read(folder.join(name)).map_err(|cause| damaged(&format!("cannot read {name}: {cause}")))?;
    if weights_name(&weights) != *name {
        return Err(damaged(&format!("{name} has been altered or cut short")));
    }
    let weights = SafeTensors::deserialize(&weights).map_err(|cause| damaged(&cause))?;
    for (index, piece) in description.pieces.iter_mut().enumerate() {
        for (name, shape, _) in tensors(index, piece) {
            let tensor =
                weights.tensor(&name).ok().filter(|tensor| tensor.dtype() == Dtype::F64 && tensor.shape() == shape);
            let tensor = tensor.ok_or_else(|| damaged(&format!("it has no tensor {name} of shape {shape:?}")))?;
            piece.parameters.extend(tensor.data().as_chunks().0.iter().copied().map(f64::from_le_bytes));
        }
    }
    let files = weights
        .iter()
        .filter_map(|(name, tensor)| Some((name.strip_prefix(FILE_PREFIX)?.to_owned(), tensor.data().into())));
    let sources = Sources { name: description.problem_name, text: description.problem, files: files.collect() };
    let problem = Problem(Arc::new(pinnion_problem::Problem::restore(sources)?));
    Ok(Model { problem, pieces: description.pieces, summary: description.summary, history: description.history })
}
