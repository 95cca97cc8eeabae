//! A `GitRepository`.

use croft_manifests::{GitReference, GitRequest};

use super::access;
use crate::reader::{Context, Fields, Files, Refused};

pub(super) fn files<'a>(spec: &Fields, namespace: &str, context: &dyn Context<'a>) -> Result<Files<'a>, Refused> {
    // A submodule is fetched when a path leads into it.
    spec.pass(&["gitImplementation", "recurseSubmodules"]);
    if !spec.maps("include").is_empty() {
        spec.refuse("include", "is not supported", "use a submodule, or a remote base in the kustomization");
    }
    let mut request =
        GitRequest { url: spec.required("url")?.to_owned(), reference: reference(&spec.map("ref")), login: None };
    let is_this_commit = context.is_this_commit(&request);
    if is_this_commit {
        spec.pass(&access::FIELDS);
    } else {
        request.login = access::login(spec, namespace, context)?;
    }
    if spec.has("verify") {
        let remedy = "put its keys into the Secret of `git.verifySecretName`";
        if !is_this_commit {
            return Err(spec.refuse(
                "verify",
                "is not supported for another repository",
                "remove it, and set `ref.commit`",
            ));
        }
        spec.warn("verify", "is not used", remedy);
    }
    let files = context.git(&spec.at("url"), &request)?;
    let folders: Vec<_> = spec
        .texts("sparseCheckout")
        .iter()
        .map(|folder| format!("{}/", folder.trim_start_matches("./").trim_matches('/')))
        .collect();
    if folders.is_empty() {
        return Ok(files);
    }
    Ok(files.without(move |path, _| {
        let path = format!("{path}/");
        !folders.iter().any(|folder| path.starts_with(folder) || folder.starts_with(&path))
    }))
}

fn reference(fields: &Fields) -> GitReference {
    let [commit, name, semver, tag, branch] =
        ["commit", "name", "semver", "tag", "branch"].map(|key| fields.text(key).map(str::to_owned));
    let by_name = |name: String| match (name.strip_prefix("refs/heads/"), name.strip_prefix("refs/tags/")) {
        (Some(branch), _) => GitReference::Branch(branch.to_owned()),
        (_, Some(tag)) => GitReference::Tag(tag.to_owned()),
        _ => GitReference::Name(name),
    };
    commit
        .map(GitReference::Commit)
        .or(name.map(by_name))
        .or(semver.map(GitReference::Semver))
        .or(tag.map(GitReference::Tag))
        .unwrap_or_else(|| GitReference::Branch(branch.unwrap_or_else(|| "master".to_owned())))
}
