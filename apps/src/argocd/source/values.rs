//! A chart's values, from files, inline text and parameters, in the order that Helm gives them.

use croft_manifests::app::Twin;
use serde_json::{Value, json};

use super::{Source, origin, walk};
use crate::argocd::glob::{self, Dialect, Glob};
use crate::argocd::text::{items, text};
use crate::reader::{Fields, Files, Refused, parse_yaml};
use crate::values::{Typing, merged, with_set};

/// Gives the tree that the chart is in, and its folder there. A fetched chart is unpacked only if that is asked for.
pub(super) type Home<'a, 'h> = &'h dyn Fn() -> Result<(Files<'a>, String), Refused>;

/// Where a values file or a file parameter is.
struct Place<'a> {
    /// Absent for a URL.
    files: Option<Files<'a>>,
    path: String,
}

impl Place<'_> {
    fn is(&self, other: &Self) -> bool {
        self.path == other.path && self.files.as_ref().map(|it| &it.remote) == other.files.as_ref().map(|it| &it.remote)
    }

    fn is_pattern(&self) -> bool {
        self.files.is_some() && glob::has_wildcards(&self.path)
    }
}

pub(super) fn read<'a>(source: &Source<'a, '_>, options: &Fields, home: Home<'a, '_>) -> Result<Twin<Value>, Refused> {
    let mut values = from_files(source, options, home)?;
    if let Some(inline) = inline(options)? {
        values = merged(values, inline);
    }
    let mut parameters = Vec::new();
    for parameter in options.maps("parameters") {
        let typing = if parameter.flag("forceString") == Some(true) { Typing::Text } else { Typing::Guessed };
        let value = source.environment.expand(text(&parameter, "value").unwrap_or_default());
        parameters.push((parameter, value.map(with_commas_escaped), typing));
    }
    parameters.sort_by_key(|(.., typing)| *typing == Typing::Text);
    for parameter in options.maps("fileParameters") {
        parameter.required("path")?;
        let at = parameter.at("path");
        let Place { files, path } = locate(source, &at, home)?;
        let content = match files {
            Some(files) => files.text(&at, &path)?.ok_or_else(|| missing(&at, "correct it"))?,
            None => source.context.download(&at, &path)?,
        };
        parameters.push((parameter, Twin::plain(content), Typing::Literal));
    }
    for (parameter, value, typing) in parameters {
        values = with_set(values, parameter.required("name")?, &value, typing).map_err(|error| {
            parameter.refuse("", &format!("cannot be set: {error}"), "correct it, or use `valuesObject`")
        })?;
    }
    Ok(values)
}

fn from_files<'a>(source: &Source<'a, '_>, options: &Fields, home: Home<'a, '_>) -> Result<Twin<Value>, Refused> {
    let may_be_missing = options.flag("ignoreMissingValueFiles") == Some(true);
    let absent = |at: &Fields| match may_be_missing {
        true => Ok(()),
        false => Err(missing(at, "write it from the chart's folder, or set `ignoreMissingValueFiles`")),
    };
    let listed = items(options, "valueFiles").into_iter().map(|(at, _)| Ok((locate(source, &at, home)?, at)));
    let listed = listed.collect::<Result<Vec<_>, Refused>>()?;
    let (mut values, mut done) = (Twin::plain(json!({})), Vec::<Place<'a>>::new());
    for (entry, at) in &listed {
        let paths = matching(at, entry)?;
        if paths.is_empty() {
            absent(at)?;
        }
        for place in paths.into_iter().map(|path| Place { files: entry.files.clone(), path }) {
            // A file counts once, and one that is listed by name counts in that place.
            let is_named = entry.is_pattern() && listed.iter().any(|(other, _)| other.is(&place));
            if is_named || done.iter().any(|other| other.is(&place)) {
                continue;
            }
            let file = match &place.files {
                Some(files) => source.context.values_file(at, files, &place.path)?,
                None => Some(parsed(at, &Twin::plain(source.context.download(at, &place.path)?))?),
            };
            match file {
                Some(file) => values = merged(values, as_values(at, file)?),
                None => absent(at)?,
            }
            done.push(place);
        }
    }
    Ok(values)
}

fn missing(at: &Fields, remedy: &str) -> Refused {
    at.refuse("", &format!("is {}, and there is no such file", at.shown("")), remedy)
}

fn matching(at: &Fields, place: &Place<'_>) -> Result<Vec<String>, Refused> {
    let Some(files) = place.files.as_ref().filter(|_| place.is_pattern()) else { return Ok(vec![place.path.clone()]) };
    let pattern = Glob::parse(&place.path, Dialect::Recursive);
    let pattern = pattern.ok_or_else(|| at.refuse("", "is not a valid pattern", "correct it"))?;
    let entries = walk::below_path(at, files, glob::fixed_folder(&place.path), &|_| true)?;
    let mut paths = Vec::from_iter(entries.into_iter().filter(|it| !walk::is_folder(it)).map(|it| it.path));
    paths.retain(|path| pattern.matches(path));
    // The files of a folder come before those of the folders in it.
    paths.sort_by_cached_key(|path| Vec::from_iter(walk::join(path, "..").split('/').map(str::to_owned)));
    Ok(paths)
}

/// `at` is the field with the path.
fn locate<'a>(source: &Source<'a, '_>, at: &Fields, home: Home<'a, '_>) -> Result<Place<'a>, Refused> {
    let written = at.text("").unwrap_or_default();
    let expanded = |path: &str| source.environment.expand(Twin::plain(path.to_owned())).real().clone();
    let (first, rest) = written.split_once('/').unwrap_or((written, ""));
    let name = first.strip_prefix('$').filter(|name| !name.trim_start_matches('{').starts_with("ARGOCD_"));
    if let Some(name) = name {
        let Some(other) = source.referable.get(name).filter(|other| other.text("chart").is_none()) else {
            let remedy = "give a git repository in `sources` that `ref`";
            return Err(at.refuse("", "begins with a `$` and the name of no source", remedy));
        };
        return Ok(Place { files: Some(origin::files(other, source.context)?), path: walk::join("", &expanded(rest)) });
    }
    let path = expanded(written);
    match path.split_once("://") {
        Some(("http" | "https", _)) => Ok(Place { files: None, path }),
        Some(_) => {
            let remedy = "write the plain path: croft decrypts SOPS files by itself";
            Err(at.refuse("", "has a scheme that needs a Helm plugin, which is not supported", remedy))
        }
        None => home().map(|(files, folder)| Place { files: Some(files), path: walk::join(&folder, &path) }),
    }
}

fn inline(options: &Fields) -> Result<Option<Twin<Value>>, Refused> {
    let (written, at) = (text(options, "values"), options.at("values"));
    let Some(object) = options.value("valuesObject") else {
        return written.map(|text| as_values(&at, parsed(&at, &text)?)).transpose();
    };
    if written.is_some() {
        options.warn(
            "values",
            "is not used beside `valuesObject`, as in Argo CD",
            "put all values into one of the two",
        );
    }
    as_values(&options.at("valuesObject"), object).map(Some)
}

fn parsed(at: &Fields, text: &Twin<String>) -> Result<Twin<Value>, Refused> {
    parse_yaml(text).map_err(|cause| at.refuse("", &format!("cannot be read: {cause}"), "correct it"))
}

fn as_values(at: &Fields, values: Twin<Value>) -> Result<Twin<Value>, Refused> {
    match values.real() {
        Value::Object(_) | Value::Null => Ok(values),
        _ => Err(at.refuse("", "does not give a map of values", "correct it")),
    }
}

/// Argo CD keeps Helm from splitting a value at its commas, unless it is a list in braces.
fn with_commas_escaped(value: String) -> String {
    if value.starts_with('{') && value.ends_with('}') { value } else { value.replace("\\,", ",").replace(',', "\\,") }
}
