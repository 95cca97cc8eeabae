//! An `ArtifactGenerator`, which copies parts of sources into ExternalArtifacts.

use croft_manifests::app::AppPolicy;
use croft_manifests::{EntryKind, Object, TreeReader};

use super::composed::{Composed, Part};
use super::{Reference, repository_files};
use crate::flux::kinds::{ARTIFACT_GENERATOR, choice};
use crate::reader::{Context, Fields, Files, Refused};

pub(in crate::flux) fn artifact_names(object: &Object) -> Vec<String> {
    let Some(generator) = (object.kind() == ARTIFACT_GENERATOR).then(|| object.value()) else { return Vec::new() };
    let artifacts = generator["spec"]["artifacts"].as_array().into_iter().flatten();
    artifacts.filter_map(|artifact| artifact["name"].as_str()).map(str::to_owned).collect()
}

pub(super) fn files<'a>(
    reference: &Reference,
    context: &dyn Context<'a>,
    policy: &mut AppPolicy,
) -> Result<Files<'a>, Refused> {
    let spec = reference.required(context, policy)?;
    // What only the other artifacts say does not concern this app.
    spec.pass(&["commonMetadata", "sources"]);
    let is_wanted = |artifact: &Fields| artifact.peek("name").is_some_and(|name| *name == *reference.name);
    let (wanted, others): (Vec<_>, _) = spec.maps("artifacts").into_iter().partition(is_wanted);
    others.iter().for_each(|artifact| artifact.pass(&[""]));
    let [artifact] = wanted.as_slice() else {
        return Err(reference.at.refuse(
            "",
            "is not made by one ArtifactGenerator in git",
            "use a GitRepository or an OCIRepository",
        ));
    };
    artifact.pass(&["name", "revision", "originRevision"]);
    let mut parts = Vec::new();
    for copy in artifact.maps("copy") {
        let (alias, from) = place(&copy, "from")?;
        let sources = spec.maps("sources");
        let source = sources.iter().find(|source| source.text("alias") == Some(alias));
        let source =
            source.ok_or_else(|| copy.refuse("from", "has an alias that is not in `sources`", "correct it"))?;
        let source = Reference::read(source, &reference.namespace, &["GitRepository", "OCIRepository"])?;
        parts.push(part(&copy, from, repository_files(&source, context, policy)?, &parts)?);
    }
    let name = format!("{}/{}", reference.kind, reference.at.shown("name"));
    Ok(Files::composed(Composed::new(parts.clone()), &name, parts.iter().map(|part| (&part.files, &part.from))))
}

/// The two halves of `@alias/path`.
fn place<'f>(copy: &'f Fields, key: &str) -> Result<(&'f str, &'f str), Refused> {
    let halves = copy.required(key)?.strip_prefix('@').and_then(|rest| rest.split_once('/'));
    halves.ok_or_else(|| copy.refuse(key, "is not of the form @alias/path", "correct it"))
}

/// As with `cp -R`, a folder goes into its destination, and so does a file if that is a folder.
fn part<'a>(copy: &Fields, from: &str, files: Files<'a>, earlier: &[Part<'a>]) -> Result<Part<'a>, Refused> {
    const WHOLE: &str = "copy whole files and folders, as in `@repo/apps/**`";
    if matches!(choice(copy, "strategy", &["Overwrite", "Merge", "Extract"]), Some("Merge" | "Extract")) {
        return Err(copy.refuse("strategy", "is not Overwrite, and no other is supported", WHOLE));
    }
    let contents = if from == "**" { Some("") } else { from.strip_suffix("/**") };
    let path = contents.unwrap_or(from);
    if path.contains(['*', '?', '[', ']']) {
        return Err(copy.refuse("from", "has a pattern other than `/**` at its end, which is not supported", WHOLE));
    }
    let entry = files.find(&copy.at("from"), path)?;
    let entry = entry.ok_or_else(|| copy.refuse("from", "names what the source does not have", "correct it"))?;
    let (alias, to) = place(copy, "to")?;
    let mut names: Vec<_> = to.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
    if alias != "artifact" || names.contains(&"..") {
        return Err(copy.refuse("to", "is not a path below @artifact/", "correct it"));
    }
    let is_a_folder = || matches!(TreeReader::new(&Composed::new(earlier.to_vec())).find(to), Ok(Some(found)) if found.kind == EntryKind::Folder);
    if contents.is_none() && (entry.kind == EntryKind::Folder || to.ends_with('/') || is_a_folder()) {
        names.extend(entry.path.rsplit('/').next().filter(|name| !name.is_empty()));
    }
    Ok(Part { to: names.join("/"), files, from: entry })
}
