//! A chart from another server, once its archive is known to be sound and to be what was asked for.

use super::packed;
use crate::diagnostic::{Diagnostic, Source};
use crate::remote::ChartRequest;
use crate::tree::{Entry, Repo, label};
use crate::{limits, yaml};

pub(super) struct Archive {
    pub file: Entry,
    pub name: String,
    pub version: String,
    files: packed::Files,
}

impl Archive {
    /// `source` is where the chart is named.
    pub fn fetch(repo: &Repo<'_>, request: &ChartRequest, source: &Source) -> Result<Self, Diagnostic> {
        let ChartRequest { repository, name, .. } = request;
        if !["https://", "http://", "oci://"].iter().any(|scheme| repository.starts_with(scheme)) {
            let (cause, remedy) = match repository.contains("://") {
                true => ("is not an https://, http:// or oci:// URL", "serve the chart from one, or commit it"),
                false => ("is a name that only `helm repo add` knows", "write the URL that `helm repo list` shows"),
            };
            return Err(Diagnostic::render(source.clone(), format!("the repository of {name} {cause}"), remedy));
        }
        let (fetched, file) = repo.fetch_chart(request, source)?;
        let refuse = |cause: String| {
            let message = format!("the archive of {name} {} from {} {cause}", fetched.version, label(repository));
            Diagnostic::render(source.clone(), message, "use another version, and tell those who publish the chart")
        };
        let files = packed::unpack_strictly(&fetched.archive, &mut { limits::UNPACKED_BYTES }, 0);
        let files = files.map_err(|error| refuse(format!("is refused: {error}")))?;
        let description = files.iter().find(|(path, _)| path == "Chart.yaml").and_then(|(_, text)| {
            let text = yaml::decode(text, source).ok()?;
            let document = yaml::verbatim(&text)?;
            let field = |key| match &document.get(key)?.data {
                yaml::Data::Text(text) | yaml::Data::Plain(text) => Some(text.to_string()),
                _ => None,
            };
            field("name").zip(field("version"))
        });
        let (own_name, version) =
            description.ok_or_else(|| refuse("has no Chart.yaml with a name and a version".into()))?;
        // A registry's tag has `_` for `+`.
        let plain = |version: &str| version.trim_start_matches('v').replace('_', "+");
        let is_version_right = fetched.version.is_empty() || plain(&fetched.version) == plain(&version);
        if name.rsplit('/').next() != Some(&own_name) || !is_version_right {
            let shown = |text: &str| text.chars().take(64).collect::<String>().escape_debug().to_string();
            return Err(refuse(format!("holds another chart: {} {}", shown(&own_name), shown(&version))));
        }
        Ok(Self { file, name: own_name, version, files })
    }

    /// One of the chart's files.
    pub fn extract(&self, repo: &Repo<'_>, path: &str) -> Option<Entry> {
        let (_, content) = self.files.iter().find(|(own, _)| own == path)?;
        Some(repo.mount_file(format!("{}/{path}", self.file.path), content.as_slice().into()))
    }
}
