//! Reviews of pull requests and promotion, on a real Gitea.

mod example;
mod promotion;
mod reviews;
mod untrusted;

use croft_tests::prelude::*;

/// Has the tenant's croft follow the repository, and report to it.
fn connect(t: &Tenant, gitea: &Gitea) {
    t.create(&object("v1", "Secret", "forge").with("/stringData/token", gitea.token.as_str()));
    t.croft.set("git.url", gitea.git_url()).set("git.pollInterval", "500ms");
    t.croft.set("commitStatus", json!({"provider": "gitea", "secretName": "forge"}));
}

/// A tenant with `review.enabled`, and its forge.
struct Scene {
    t: Tenant,
    gitea: Gitea,
}

impl Scene {
    fn new() -> Self {
        let (t, gitea) = (Tenant::new(), Gitea::start());
        connect(&t, &gitea);
        t.croft.set("review.enabled", true);
        Self { t, gitea }
    }

    /// Writes these files on `branch`, which begins at `main` if it is new, and pushes that. An empty text removes a file.
    fn push(&self, branch: &str, files: &[(&str, String)]) -> String {
        let Self { t, gitea } = self;
        if branch != "main" {
            let exists = !t.git(&["branch", "--list", branch]).is_empty();
            t.git(&["checkout", "--quiet", "-B", branch, if exists { branch } else { "main" }]);
        }
        for (path, text) in files {
            let file = t.work_tree().join(path);
            std::fs::create_dir_all(file.parent().unwrap()).unwrap();
            if text.is_empty() { std::fs::remove_file(file) } else { std::fs::write(file, text) }.unwrap();
        }
        t.git(&["add", "--all"]);
        t.git(&["commit", "--quiet", "--allow-empty", "--message", &format!("Change {branch}")]);
        gitea.push_as(t, "team/deploy", branch);
        let commit = t.git(&["rev-parse", "HEAD"]);
        t.git(&["checkout", "--quiet", "main"]);
        commit
    }

    /// Returns the pull request's number and its head.
    fn propose(&self, branch: &str, files: &[(&str, String)]) -> (u64, String) {
        let head = self.push(branch, files);
        (self.gitea.open_pull(branch), head)
    }

    /// Waits for the review's status to be `state`, and returns its description.
    #[track_caller]
    fn verdict(&self, head: &str, state: &str) -> String {
        let name = format!("croft/{}/croft/review", self.t.name);
        let last = || self.gitea.statuses(head).into_iter().rfind(|status| status["context"] == name);
        let status =
            wait_for(&format!("the review of {head} is {state}"), || last().filter(|last| last["status"] == state));
        text(&status["description"]).to_owned()
    }

    /// The pull request's only one.
    #[track_caller]
    fn comment(&self, pull: u64) -> String {
        let [comment] = self.gitea.comments(pull).try_into().expect("one comment");
        text(&comment["body"]).to_owned()
    }
}

fn yaml(object: Value) -> String {
    documents(&[object])
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    parts.iter().fold(text, |rest, part| {
        rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in its place in:\n{text}")).1
    });
}
