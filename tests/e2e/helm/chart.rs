//! Small charts, and a tenant that syncs them.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use croft_test_tools::program;
use croft_tests::prelude::*;

/// Its files, by path.
#[derive(Clone)]
pub struct Chart(BTreeMap<String, Vec<u8>>);

impl Chart {
    /// A chart named `app` with one template of these documents.
    pub fn of(documents: &[&str]) -> Self {
        Self::named("app", documents)
    }

    pub fn named(name: &str, documents: &[&str]) -> Self {
        let chart =
            Self(BTreeMap::new()).file("Chart.yaml", format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
        chart.file("templates/all.yaml", documents.join("\n---\n"))
    }

    pub fn file(&self, path: &str, content: impl AsRef<[u8]>) -> Self {
        let mut files = self.0.clone();
        files.insert(path.to_owned(), content.as_ref().to_vec());
        Self(files)
    }

    pub fn values(&self, values: &str) -> Self {
        self.file("values.yaml", values)
    }

    pub fn files_in(&self, folder: &str) -> Vec<(String, Vec<u8>)> {
        self.0.iter().map(|(path, content)| (format!("{folder}{path}"), content.clone())).collect()
    }

    /// Gives the commit's id.
    pub fn commit(&self, t: &Tenant) -> String {
        t.commit_files(&self.files_in(""))
    }

    /// Commits it and syncs it, which must succeed.
    #[track_caller]
    pub fn deploy(&self, t: &Tenant) -> Outcome {
        self.commit(t);
        t.croft.sync()
    }

    /// As `helm package` packs it.
    pub fn packed(&self) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        for (path, content) in self.files_in("chart/") {
            let path = folder.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        let mut helm = Command::new(program("helm"));
        helm.current_dir(folder.path()).args(["package", "chart", "--destination", "out"]);
        Outcome::of(helm, "").succeeded();
        fs::read(fs::read_dir(folder.path().join("out")).unwrap().next().unwrap().unwrap().path()).unwrap()
    }
}

/// One whose croft finds helm and sops.
pub fn tenant() -> Tenant {
    let t = Tenant::new();
    t.croft.give(&["helm", "sops"]);
    t
}

/// A document with `body` at its top level.
pub fn document(kind: &str, name: &str, body: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n{body}")
}

/// `data` is lines of `key: value`.
pub fn secret_of(name: &str, data: &[&str]) -> String {
    document("Secret", name, &format!("stringData:\n  {}", data.join("\n  ")))
}

pub fn config_map_of(name: &str, data: &[&str]) -> String {
    document("ConfigMap", name, &format!("data:\n  {}", data.join("\n  ")))
}

/// Objects in JSON are documents too. Their strings may hold actions that have no double quotes.
pub fn template(object: Value) -> String {
    format!("{object:#}")
}

pub fn hook(object: Value, events: &str) -> Value {
    object.annotated("helm.sh/hook", events)
}

pub fn decoded(value: &Value) -> String {
    String::from_utf8(STANDARD.decode(text(value)).unwrap()).unwrap()
}

/// A value of a live Secret.
#[track_caller]
pub fn secret_value(t: &Tenant, name: &str, key: &str) -> String {
    decoded(&t.get(&format!("Secret/{name}"))["data"][key])
}

/// The Secrets that keep croft's releases, as `Secret/name`.
pub fn records(t: &Tenant) -> Vec<String> {
    let records = t.list("Secret").into_iter().filter(|secret| secret["type"] == "croft.sync/release");
    records.map(|secret| id(&secret.with("/kind", "Secret"))).collect()
}

#[track_caller]
pub fn assert_hides(output: &str, secret: &str) {
    assert!(!output.contains(secret) && !output.contains(&STANDARD.encode(secret)), "{secret} is in {output}");
}
