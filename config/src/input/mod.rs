//! Files and `--set` arguments, merged into one tree as Helm merges them.

mod node;
mod set;
mod yaml;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub(crate) use node::{Node, Origin, Value};
pub(crate) use yaml::parse;

use crate::{ConfigError, Inputs};

/// What a ConfigMap can hold.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// How deep maps and lists may nest.
const MAX_DEPTH: usize = 64;

/// `root`, with the files and the `--set` arguments over it.
pub(crate) fn read_over(
    mut root: BTreeMap<String, Node>,
    inputs: &Inputs,
    notes: &mut Vec<String>,
) -> Result<BTreeMap<String, Node>, ConfigError> {
    for path in &inputs.files {
        let text = read_text(path).map_err(|cause| ConfigError::Unreadable { path: path.clone(), cause })?;
        merge(&mut root, parse(&text, &path.display().to_string(), notes)?);
    }
    for (index, argument) in inputs.sets.iter().enumerate() {
        set::apply(argument, &mut root)
            .map_err(|cause| ConfigError::syntax(&format!("--set number {}", index + 1), cause))?;
    }
    // The heading of `helm get values` parses as a key.
    root.retain(|key, node| !(matches!(key.as_str(), "USER-SUPPLIED VALUES" | "COMPUTED VALUES") && node.is_blank()));
    Ok(root)
}

fn merge(base: &mut BTreeMap<String, Node>, later: BTreeMap<String, Node>) {
    for (key, node) in later {
        match (base.get_mut(&key), node) {
            (Some(Node { value: Value::Map(base), .. }), Node { value: Value::Map(later), .. }) => merge(base, later),
            (_, node) => drop(base.insert(key, node)),
        }
    }
}

fn read_text(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read the settings: {error}"))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err("a settings file may hold at most 1 MiB; check that this is the right file".into());
    }
    let text = croft_syntax::yaml::decode(&bytes).ok().map(String::from);
    text.filter(|text| !text.contains('\0'))
        .ok_or_else(|| "is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8".into())
}
