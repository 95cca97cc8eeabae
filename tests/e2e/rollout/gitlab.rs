//! Commit statuses on GitLab, which files each under one of the commit's pipelines. Gitea serves the repository.

use croft_test_git::Certificate;
use croft_tests::prelude::*;
use croft_tests::rollouts::*;

struct Scene {
    t: Tenant,
    gitlab: GitLab,
    /// Has the Deployment `web`, which is not ready until the test says so.
    commit: String,
    _gitea: Gitea,
}

impl Scene {
    fn new(certificate: &Certificate) -> Self {
        let (t, gitea, gitlab) = (Tenant::new(), Gitea::start(), GitLab::start(&certificate.pem, &certificate.key));
        t.create(&object("v1", "Secret", "forge").with("/stringData", json!({"token": "x", "ca.crt": certificate.ca})));
        t.croft.set("git.url", gitea.git_url());
        t.croft.set("commitStatus", json!({"provider": "gitlab", "apiUrl": gitlab.url, "secretName": "forge"}));
        let commit = t.commit(&[web("web:1")]);
        gitea.push(&t);
        Self { t, gitlab, commit, _gitea: gitea }
    }

    fn with_private_ca() -> Self {
        Self::new(&Certificate::from_private_ca("IP:127.0.0.1"))
    }

    /// The commit's pipelines, once one of them has this status.
    fn pipelines_at(&self, status: &str) -> Vec<String> {
        let pipelines = || Some(self.gitlab.pipelines(&self.commit));
        wait_for(status, || pipelines().filter(|all| all.iter().any(|pipeline| pipeline.ends_with(status))))
    }

    fn finish_rollout(&self) {
        self.t.make_ready(&pod_with(&self.t, "web:1"));
    }
}

#[test]
fn a_self_signed_certificate_is_trusted() {
    let scene = Scene::new(&Certificate::self_signed("IP:127.0.0.1"));
    let _agent = scene.t.croft.run();
    assert_eq!(scene.pipelines_at("pending"), ["main pending"]);
}

#[test]
fn the_verdict_goes_to_the_pipeline_that_is_pending() {
    let scene = Scene::with_private_ca();
    let _agent = scene.t.croft.run();
    scene.pipelines_at("pending");
    for reference in ["sync-tag", "main"] {
        scene.gitlab.start_pipeline(&scene.commit, reference);
    }
    scene.finish_rollout();
    assert_eq!(scene.pipelines_at("success"), ["main success", "sync-tag", "main"]);
}

#[test]
fn after_a_restart_the_verdict_still_goes_to_the_branchs_pipeline() {
    let scene = Scene::with_private_ca();
    let agent = scene.t.croft.run();
    scene.pipelines_at("pending");
    pod_with(&scene.t, "web:1");
    drop(agent);
    scene.gitlab.start_pipeline(&scene.commit, "sync-tag");
    let _agent = scene.t.croft.run();
    scene.finish_rollout();
    assert_eq!(scene.pipelines_at("success"), ["main success", "sync-tag"]);
}

#[test]
fn a_deleted_pipeline_does_not_lose_the_verdict() {
    let scene = Scene::with_private_ca();
    scene.t.croft.set("git.branch", "refs/heads/main");
    let agent = scene.t.croft.run();
    scene.pipelines_at("pending");
    scene.gitlab.delete_pipelines();
    scene.gitlab.start_pipeline(&scene.commit, "sync-tag");
    scene.finish_rollout();
    assert_eq!(scene.pipelines_at("success"), ["sync-tag", "main success"]);
    assert!(!agent.logs().contains("cannot set the commit status"));
}
