//! Where a source's files or its chart come from.

use croft_manifests::{
    ArtifactReference, ArtifactRequest, ChartRequest, Entry, EntryKind, FetchedChart, GitReference, GitRequest,
    HelmRequest,
};

use super::walk;
use crate::argocd::secrets;
use crate::reader::{Context, Fields, Files, Refused};

pub(super) enum Origin<'a> {
    Folder(Files<'a>, Entry),
    Chart(FetchedChart),
}

impl Origin<'_> {
    pub fn revision(&self) -> &str {
        match self {
            Self::Folder(files, _) => files.revision(),
            Self::Chart(chart) => &chart.version,
        }
    }
}

pub(super) fn read<'a>(source: &Fields, context: &dyn Context<'a>) -> Result<Origin<'a>, Refused> {
    let (url, path) = (source.required("repoURL")?, source.text("path").unwrap_or("."));
    if let Some(name) = source.text("chart") {
        return chart(source, url, name, context).map(Origin::Chart);
    }
    let (files, at) = (files(source, context)?, source.at("path"));
    if path.starts_with('/') {
        return Err(at.refuse("", "begins with `/`, which Argo CD refuses too", "write it from the repository's root"));
    }
    let Some(mut folder) = files.find(&at, path)?.filter(|entry| !matches!(entry.kind, EntryKind::File { .. })) else {
        let message = format!("is {}, and the source has no such folder", source.shown("path"));
        return Err(at.refuse("", &message, "correct it"));
    };
    // An artifact that is a chart has its files in a folder of the chart's name.
    if url.starts_with("oci://")
        && folder.path.is_empty()
        && let [only] = files.list(&at, &folder)?.as_slice()
        && only.kind == EntryKind::Folder
        && files.find(&at, &walk::join(&only.path, "Chart.yaml"))?.is_some()
    {
        folder = only.clone();
    }
    Ok(Origin::Folder(files, folder))
}

/// The whole tree of a source that is no chart.
pub(super) fn files<'a>(source: &Fields, context: &dyn Context<'a>) -> Result<Files<'a>, Refused> {
    let (url, at) = (source.required("repoURL")?, source.at("repoURL"));
    if !url.starts_with("oci://") {
        return repository(source, "targetRevision", context);
    }
    let reference = match source.text("targetRevision").unwrap_or("latest").to_owned() {
        digest if digest.starts_with("sha256:") => ArtifactReference::Digest(digest),
        range if is_range(&range) => ArtifactReference::Semver { range, filter: None },
        tag => ArtifactReference::Tag(tag),
    };
    let (url, login) = (url.to_owned(), secrets::login(&at, url, context)?);
    context.artifact(&at, &ArtifactRequest { url, reference, layer: None, login, cosign_keys: Vec::new() })
}

/// The git repository in `repoURL`, at the revision in the field `revision_key`.
pub(in crate::argocd) fn repository<'a>(
    map: &Fields,
    revision_key: &str,
    context: &dyn Context<'a>,
) -> Result<Files<'a>, Refused> {
    let (url, at, revision) = (map.required("repoURL")?, map.at("repoURL"), map.text(revision_key).unwrap_or("HEAD"));
    let reference = match revision {
        "HEAD" => GitReference::Head,
        _ if revision.starts_with("refs/") => GitReference::Name(revision.to_owned()),
        _ => GitReference::Any(revision.to_owned()),
    };
    let mut request = GitRequest { url: url.to_owned(), reference, login: None };
    if !context.is_this_commit(&request) {
        request.login = secrets::login(&at, url, context)?;
        if is_range(revision) {
            request.reference = GitReference::Semver(revision.to_owned());
        }
    }
    context.git(&at, &request)
}

fn is_range(revision: &str) -> bool {
    let parts = Vec::from_iter(revision.trim_start_matches('v').split('.'));
    let is_open = |part: &&str| part.eq_ignore_ascii_case("x");
    revision.contains(['*', '^', '~', '<', '>', '|', ' '])
        || parts.len() > 1
            && parts.iter().any(is_open)
            && parts.iter().all(|part| is_open(part) || part.parse::<u64>().is_ok())
}

fn chart(source: &Fields, url: &str, name: &str, context: &dyn Context<'_>) -> Result<FetchedChart, Refused> {
    let login = secrets::login(&source.at("repoURL"), url, context)?;
    let url = url.trim_end_matches('/');
    let repository = match url.split_once("://") {
        None => format!("oci://{url}"),
        // With the scheme, Argo CD takes the URL for that of the chart itself.
        Some(("oci", _)) => url.strip_suffix(&format!("/{name}")).unwrap_or(url).to_owned(),
        Some(_) => url.to_owned(),
    };
    let (repository, name) = match name.rsplit_once('/').filter(|_| repository.starts_with("oci://")) {
        Some((folder, name)) => (format!("{repository}/{folder}"), name),
        None => (repository, name),
    };
    let version = source.required("targetRevision")?.to_owned();
    let chart = ChartRequest { repository, name: name.to_owned(), version };
    context.chart(&source.at("chart"), &HelmRequest { chart, login, cosign_keys: Vec::new() })
}
