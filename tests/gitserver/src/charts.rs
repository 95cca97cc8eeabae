//! Chart repositories, made by `helm package` and `helm repo index`.

use std::{fs, path::Path};

use crate::{FileServer, folder, run, tool};

/// The archive of the chart made of `files`. A `Chart.yaml` is added unless it is among them.
pub fn package_chart(name: &str, version: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let (dir, metadata) = (folder(), format!("apiVersion: v2\nname: {name}\nversion: {version}\n"));
    for (path, text) in [("Chart.yaml", metadata.as_str())].iter().chain(files) {
        let file = dir.path().join("chart").join(path);
        fs::create_dir_all(file.parent().expect("a folder")).and_then(|()| fs::write(file, text)).expect("a file");
    }
    helm(dir.path(), &["package", "chart"]);
    fs::read(dir.path().join(format!("{name}-{version}.tgz"))).expect("an archive")
}

fn helm(dir: &Path, arguments: &[&str]) {
    let home = folder();
    run(tool("helm").args(arguments).current_dir(dir).env_clear().env("HOME", home.path()), b"");
}

impl FileServer {
    /// Publishes `NAME-VERSION.tgz` in the repository at the server's root, and returns the archive.
    pub fn add_chart(&self, name: &str, version: &str, files: &[(&str, &str)]) -> Vec<u8> {
        let archive = package_chart(name, version, files);
        self.put(&format!("{name}-{version}.tgz"), &archive);
        self.index(&[]);
        archive
    }

    /// Writes `index.yaml` anew. The arguments are those of `helm repo index`, such as `--url` or `--json`.
    pub fn index(&self, arguments: &[&str]) {
        helm(self.path(), &[&["repo", "index", "."], arguments].concat());
    }
}
