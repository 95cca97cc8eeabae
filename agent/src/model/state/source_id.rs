//! The settings that decide how a commit's objects are found and named. When they change, so may every object.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::setup::Setup;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceId {
    /// Without credentials.
    pub url: String,
    /// Tells two URLs apart where `url` hides the difference.
    pub url_fingerprint: String,
    pub paths: BTreeSet<String>,
    pub default_namespace: String,
    pub flux_v1: bool,
    /// Absent in a state that did not record them. Then they count as unchanged.
    pub render: Option<RenderId>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RenderId {
    pub commands: bool,
    pub release_name: Option<String>,
    /// `render.expand`, which is off where it is not recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expand: Vec<String>,
}

impl SourceId {
    pub fn of(setup: &Setup) -> Self {
        let (git, render) = (&setup.settings.git, &setup.settings.render);
        Self {
            url: git.url.as_ref().map(ToString::to_string).unwrap_or_default(),
            url_fingerprint: git.url.as_ref().map(|url| url.fingerprint()).unwrap_or_default(),
            paths: git.paths.iter().cloned().collect(),
            default_namespace: setup.scope.default_namespace().to_owned(),
            flux_v1: setup.is_flux_v1(),
            render: Some(RenderId {
                commands: render.commands,
                release_name: render.helm.release_name.clone(),
                expand: setup.settings.expand.words().into_iter().map(String::from).collect(),
            }),
        }
    }

    pub fn expand(&self) -> &[String] {
        self.render.as_ref().map_or(&[], |render| &render.expand)
    }

    /// The settings in which `other` differs.
    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        let renders = self.render.as_ref().zip(other.render.as_ref());
        let keys = [
            ("git.url", self.url_fingerprint != other.url_fingerprint),
            ("git.path", self.paths != other.paths),
            ("defaultNamespace", self.default_namespace != other.default_namespace),
            ("compat", self.flux_v1 != other.flux_v1),
            ("render.expand", self.expand() != other.expand()),
            ("render.commands", renders.is_some_and(|(ours, theirs)| ours.commands != theirs.commands)),
            ("render.helm.releaseName", renders.is_some_and(|(ours, theirs)| ours.release_name != theirs.release_name)),
        ];
        keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
    }
}
