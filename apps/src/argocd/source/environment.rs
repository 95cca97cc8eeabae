//! Argo CD's build environment: the variables that some options may use.

use croft_manifests::app::{AppName, Twin};

use crate::reader::Fields;

pub(super) struct Environment(Vec<(&'static str, String)>);

impl Environment {
    pub fn new(app: &AppName, project: &str, namespace: &str, source: &Fields, revision: &str) -> Self {
        let start = |length| &revision[..revision.floor_char_boundary(length)];
        let written = |key| source.text(key).unwrap_or_default();
        let variables = [
            ("NAME", app.name()),
            ("NAMESPACE", namespace),
            ("PROJECT_NAME", project),
            ("REVISION", revision),
            ("REVISION_SHORT", start(7)),
            ("REVISION_SHORT_8", start(8)),
            ("SOURCE_PATH", written("path")),
            ("SOURCE_REPO_URL", written("repoURL")),
            ("SOURCE_TARGET_REVISION", written("targetRevision")),
        ];
        Self(variables.map(|(name, value)| (name, value.to_owned())).into())
    }

    /// Replaces `$NAME` and `${NAME}`, an unknown one with nothing, and `$$` with `$`.
    pub fn expand(&self, text: Twin<String>) -> Twin<String> {
        text.map(|text| {
            let (mut out, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = rest.split_once('$') {
                let name;
                (name, rest) = variable(after);
                out.extend([before, name.map_or("$", |name| self.value(name))]);
            }
            out + rest
        })
    }

    fn value(&self, name: &str) -> &str {
        let known = self.0.iter().find(|(known, _)| name.strip_prefix("ARGOCD_APP_") == Some(known));
        known.map_or(if name == "$" { "$" } else { "" }, |(_, value)| value)
    }
}

/// The name that follows a `$`, if one does, and the text after it.
fn variable(text: &str) -> (Option<&str>, &str) {
    if let Some(braced) = text.strip_prefix('{') {
        return braced.split_once('}').map_or((Some(""), braced), |(name, rest)| (Some(name), rest));
    }
    let is_special = text.starts_with(|first: char| first.is_ascii_digit() || "*#$@!?-".contains(first));
    let word = text.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(if is_special { 1 } else { word });
    (Some(name).filter(|name| !name.is_empty()), rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_replaced_as_go_replaces_them() {
        let environment = Environment(vec![("NAME", "web".into())]);
        let cases = [
            ("$ARGOCD_APP_NAME-${ARGOCD_APP_NAME}s", "web-webs"),
            ("a$OTHER.b $ARGOCD_APP_NAMES", "a.b "),
            ("$$HOME $12 é$é $", "$HOME 2 é$é $"),
            ("${} ${open", " open"),
        ];
        for (text, expected) in cases {
            assert_eq!(environment.expand(Twin::plain(text.into())).real(), expected);
        }
    }
}
