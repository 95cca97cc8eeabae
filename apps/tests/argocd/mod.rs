//! Argo CD's resources.

mod applications;
mod sets;

use serde_json::{Value, json};

use crate::support::*;

const HERE: &str = "destination: {server: 'https://kubernetes.default.svc', namespace: shop}";

/// Each line is one field of its `spec`, and `URL` stands for this repository.
fn instruction(kind: &str, name: &str, lines: &[&str]) -> String {
    let spec: String = lines
        .iter()
        .map(|line| format!("\n  {}", line.replace("repoURL: URL", &format!("repoURL: '{URL}'"))))
        .collect();
    format!(
        "---\napiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}, namespace: argocd}}\nspec:{spec}\n"
    )
}

fn source(fields: &str) -> String {
    format!("source: {{repoURL: URL, targetRevision: main, {fields}}}")
}

fn field(commit: &Commit, object: &str, pointer: &str) -> Value {
    commit.object(object).value().pointer(pointer).cloned().unwrap_or_default()
}
