//! Which of Argo CD's kinds is what.

use croft_manifests::Object;

use super::secrets;
use crate::reader::{Class, Fields, Refused};

/// Argo Rollouts, Workflows and Events have it too, and their objects are applied.
pub(crate) const GROUP: &str = "argoproj.io";
pub(crate) const APPLICATION: &str = "Application";
pub(super) const APPLICATION_SET: &str = "ApplicationSet";
pub(super) const API_VERSION: &str = "argoproj.io/v1alpha1";

const INSTALLATION: Class = Class::Skipped {
    message: "Argo CD's own installation and settings are skipped",
    remedy: "croft does its work; use `notify` for notifications, `health.rules` for health checks and \
             `sync.ignoreFields` for differences to ignore",
};
const PROJECTS: Class = Class::Skipped {
    message: "AppProjects are skipped, and their limits are not enforced",
    remedy: "use croft's Role and `allowedNamespaces` for destinations, `remotes` for sources and `sync.windows` for windows",
};
const IMAGES: Class = Class::Skipped {
    message: "Argo CD's image updates are skipped",
    remedy: "give each workload the annotation croft.sync/image.<container>",
};
const OTHER_SECRETS: Class = Class::Skipped {
    message: "Argo CD's Secrets that are not for a repository or for this cluster are skipped",
    remedy: "install croft in each cluster",
};

/// People commit these without the label, as patches or on their own.
const SETTINGS: [&str; 9] = [
    "argocd-cm",
    "argocd-cmd-params-cm",
    "argocd-gpg-keys-cm",
    "argocd-notifications-cm",
    "argocd-notifications-secret",
    "argocd-rbac-cm",
    "argocd-secret",
    "argocd-ssh-known-hosts-cm",
    "argocd-tls-certs-cm",
];
const DEFINITIONS: [&str; 3] = ["applications.argoproj.io", "applicationsets.argoproj.io", "appprojects.argoproj.io"];

pub(super) fn classify(object: &Object) -> Class {
    match (object.group(), object.kind()) {
        (GROUP, APPLICATION | APPLICATION_SET) => Class::App,
        (GROUP, "AppProject") => PROJECTS,
        (GROUP, "ArgoCD") => INSTALLATION,
        ("argocd-image-updater.argoproj.io", "ImageUpdater") => IMAGES,
        ("", "Secret") if secrets::declared_by(object).is_some() => Class::Source,
        ("", "Secret") if label(object, secrets::TYPE_LABEL).is_some() => OTHER_SECRETS,
        ("", "ConfigMap" | "Secret") if SETTINGS.contains(&object.name()) => INSTALLATION,
        (_, "CustomResourceDefinition") if DEFINITIONS.contains(&object.name()) => INSTALLATION,
        _ if object.json().contains(r#""app.kubernetes.io/part-of":"argocd""#)
            && label(object, "app.kubernetes.io/part-of").is_some_and(|whole| whole == "argocd") =>
        {
            INSTALLATION
        }
        _ => Class::Object,
    }
}

/// The object is parsed only if it may have the label.
pub(super) fn label(object: &Object, name: &str) -> Option<String> {
    let whole = object.json().contains(name).then(|| object.value())?;
    whole["metadata"]["labels"][name].as_str().map(str::to_owned)
}

pub(super) fn spec(top: &Fields) -> Result<Fields, Refused> {
    if top.object().api_version() != API_VERSION {
        return Err(top.refuse("apiVersion", "is not a version of this kind", &format!("write {API_VERSION}")));
    }
    top.pass(&["status"]);
    if top.has("spec") { Ok(top.map("spec")) } else { Err(top.refuse("spec", "is missing", "add it")) }
}
