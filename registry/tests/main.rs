//! Downloads from a real registry, of charts that Helm pushed.

#![expect(clippy::unwrap_used, reason = "a helper that fails must fail its test")]

mod downloads;
mod helpers;
mod logins;

use std::time::Duration;

use croft_http::Guard;
use croft_registry::{Access, Client, Credentials, Error, ErrorKind, Repository};
use croft_tests::registry::Registry;

const PATIENCE: Duration = Duration::from_secs(300);

fn access(registry: &Registry) -> Access {
    Access {
        insecure_hosts: vec![registry.host().into()],
        guard: Guard::except([registry.host()]),
        ..Access::default()
    }
}

/// For `charts/db`.
fn client(host: &str, access: Access) -> Client {
    Client::new(Repository::from_url(&format!("oci://{host}/charts/db")).unwrap(), access)
}

fn tags_with(registry: &Registry, credentials: &Credentials) -> Result<usize, Error> {
    let access = Access { credentials: credentials.clone(), ..access(registry) };
    client(registry.host(), access).tags().map(|tags| tags.len())
}

fn download(client: &mut Client, name: &str) -> Result<Vec<u8>, Error> {
    let (manifest, mut archive) = (client.manifest(name)?, Vec::new());
    client.blob(manifest.chart()?, 1 << 20, PATIENCE, &mut archive).map(|()| archive)
}

/// Every password in these tests holds the word `marker`.
#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T, Error>, kind: ErrorKind, words: &str) {
    let error = result.unwrap_err();
    assert!(error.kind == kind && error.to_string().contains(words), "{error:?}");
    assert!(!error.to_string().contains("marker"), "{error}");
}
