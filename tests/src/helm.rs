//! One Helm release, as its tenant manages it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use croft_test_tools::{program, repository_root};
use tempfile::TempDir;

use crate::{Outcome, Process, Tenant};

/// Runs helm with a home of its own.
pub struct Helm {
    release: String,
    namespace: String,
    kubeconfig: PathBuf,
    dir: TempDir,
}

impl Helm {
    /// With the tenant's rights.
    pub fn of(tenant: &Tenant, release: &str) -> Self {
        Self::with_kubeconfig(tenant.croft.kubeconfig(), &tenant.name, release)
    }

    pub fn with_kubeconfig(kubeconfig: PathBuf, namespace: &str, release: &str) -> Self {
        let dir = TempDir::with_prefix("croft-helm.").expect("a folder");
        Self { release: release.to_owned(), namespace: namespace.to_owned(), kubeconfig, dir }
    }

    /// `helm VERB RELEASE chart -f VALUES ARGUMENTS`, however it ends.
    #[track_caller]
    pub fn chart(&self, verb: &str, values: &str, arguments: &[&str]) -> Outcome {
        self.run(verb, "chart", values, arguments)
    }

    /// Installs or upgrades croft's chart, which must succeed.
    #[track_caller]
    pub fn deploy(&self, values: &str, arguments: &[&str]) -> Outcome {
        self.chart("upgrade", values, &[&["--install"], arguments].concat()).succeeded()
    }

    /// Installs a chart with the object names of Flux v1's, by client-side apply as Helm 3 did.
    #[track_caller]
    pub fn install_flux(&self, values: &str, arguments: &[&str]) {
        let mut version = Command::new(program("helm"));
        version.args(["version", "--short"]);
        let is_helm_3 = Outcome::of(version, "").succeeded().stdout.starts_with("v3.");
        let client_side: &[&str] = if is_helm_3 { &[] } else { &["--server-side=false"] };
        self.run("install", "tests/flux-stand-in", values, &[client_side, arguments].concat()).succeeded();
    }

    #[track_caller]
    pub fn uninstall(&self) {
        self.exec("uninstall", &[]).succeeded();
    }

    /// Starts to install or upgrade the chart in `folder`.
    pub fn start_upgrade(&self, folder: &Path) -> Process {
        self.start("upgrade", &[&folder.to_string_lossy(), "--install", "--disable-openapi-validation"])
    }

    /// `helm VERB RELEASE ARGUMENTS`, however it ends.
    #[track_caller]
    pub fn exec(&self, verb: &str, arguments: &[&str]) -> Outcome {
        self.start(verb, arguments).wait()
    }

    pub fn start(&self, verb: &str, arguments: &[&str]) -> Process {
        let mut command = self.command(verb);
        command.args(arguments);
        Process::start(command)
    }

    #[track_caller]
    fn run(&self, verb: &str, chart: &str, values: &str, arguments: &[&str]) -> Outcome {
        let file = self.dir.path().join("values.yaml");
        fs::write(&file, values).expect("a file");
        let mut command = self.command(verb);
        // The server checks the objects anyway, and parsing its OpenAPI schema costs a second of CPU.
        command.arg(repository_root().join(chart)).arg("--disable-openapi-validation");
        command.arg("--values").arg(file).args(arguments);
        Outcome::of(command, "")
    }

    fn command(&self, verb: &str) -> Command {
        let mut command = Command::new(program("helm"));
        command.args([verb, &self.release, "--namespace", &self.namespace]);
        command.env("KUBECONFIG", &self.kubeconfig).env("HOME", self.dir.path());
        command
    }
}
