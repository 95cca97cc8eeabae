//! What one expansion is given.

use std::collections::BTreeMap;
use std::sync::Arc;

use croft_manifests::release::Host;
use croft_manifests::{Object, Options, Remotes, Tree};

use crate::reader::{Class, DataKind, Reader};
use crate::repository::ThisRepository;

/// One commit, and all that its apps may stand on.
#[derive(Clone, Copy)]
pub struct Load<'a> {
    pub readers: &'a [&'a dyn Reader],
    pub tree: &'a dyn Tree,
    /// Those of the root. Each app has the whole timeout.
    pub options: &'a Options,
    pub repository: &'a ThisRepository,
    pub is_in_scope: &'a dyn Fn(&str) -> bool,
    /// Without it, charts are rendered standalone.
    pub host: Option<&'a dyn Host>,
    pub live: Option<&'a dyn Live>,
    pub remotes: Option<&'a dyn Remotes>,
}

/// The decoded values of a ConfigMap or a Secret.
pub type Bytes = Arc<BTreeMap<String, Vec<u8>>>;

/// The cluster's ConfigMaps and Secrets. It is asked only for those in scope.
pub trait Live {
    /// Absent only if the cluster says that there is none. An error is what to tell the user.
    fn read(&self, kind: DataKind, namespace: &str, name: &str) -> Result<Option<Bytes>, String>;

    /// Whether the commit is not trusted. Its templates then get a stand-in for each live value, and it decrypts nothing.
    fn is_concealed(&self) -> bool {
        false
    }
}

impl<'a> Load<'a> {
    pub(crate) fn default_namespace(&self) -> &'a str {
        self.options.default_namespace.as_deref().unwrap_or("default")
    }

    pub(crate) fn is_concealed(&self) -> bool {
        self.live.is_some_and(Live::is_concealed)
    }

    pub(crate) fn classify(&self, object: &Object) -> Class {
        self.reader(object).map_or(Class::Object, |reader| reader.classify(object))
    }

    pub(crate) fn reader(&self, object: &Object) -> Option<&'a dyn Reader> {
        self.readers.iter().copied().find(|reader| reader.classify(object) != Class::Object)
    }
}
