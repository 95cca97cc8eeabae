//! Real pods that fail after they were healthy.

use crate::*;

/// `web`, running this shell script, with a folder `/flags` that outlasts its container and not its pod.
fn running(script: &str) -> Value {
    web(BUSYBOX)
        .with(&format!("{CONTAINER}/command"), json!(["sh", "-c", script]))
        .with(&format!("{CONTAINER}/volumeMounts"), json!([{"name": "flags", "mountPath": "/flags"}]))
        .with("/spec/template/spec/volumes", json!([{"name": "flags", "emptyDir": {}}]))
        .with("/spec/template/spec/terminationGracePeriodSeconds", 1)
}

const UNTIL_BROKEN: &str = "while [ ! -e /flags/broken ]; do sleep 1; done; exit 3";

/// A tenant whose agent has brought one healthy commit to life, with these settings beside the source.
struct Scene {
    t: Tenant,
    gitea: Gitea,
    good: String,
}

impl Scene {
    fn start(t: Tenant, settings: Value) -> Self {
        let gitea = Gitea::start_on(NODE.into());
        t.create(&object("v1", "Secret", "forge").with("/stringData/token", gitea.token.as_str()));
        let good = t.commit(&[running(UNTIL_BROKEN)]);
        gitea.push(&t);
        let values = settings
            .with("/git", json!({"url": gitea.git_url(), "pollInterval": "2s"}))
            .with("/commitStatus", json!({"provider": "gitea", "secretName": "forge"}));
        Helm::of(&t, "croft").deploy(&values.to_string(), &[]);
        gitea.wait_for_status(&good, "success");
        Self { t, gitea, good }
    }
}

/// How many lines of the agent's log have these words.
fn logged(agent: &Agent, words: &str) -> usize {
    let t = agent.tenant;
    text(&t.api().get(&t.path(&format!("{}/log", id_of(&agent.pod)))).body).matches(words).count()
}

#[test]
fn a_release_that_crashes_after_five_seconds_is_rolled_back_and_reported_once() {
    let Scene { t, gitea, good } = Scene::start(tenant("restricted"), json!({"health": {"rollback": true}}));
    let agent = Agent::of(&t);
    let bad = t.commit(&[running("sleep 5; exit 3")]);
    gitea.push(&t);

    let stable = Outcome::of(t.croft.bare_command(&["status", "--wait", "--stable", "--revision", &bad]), "");
    stable.exited(1).mentions(&["Deployment/web", "exit code 3"]);
    wait_for_status(&t, &["RolledBack", &bad[..7], &good[..7], "exit code 3"]).exited(1);
    assert!(gitea.wait_for_status(&bad, "failure").contains("Deployment/web"));
    wait_until("only a pod of the good commit is left", || {
        let pods = t.list("Pod").into_iter().filter(|pod| pod["spec"]["containers"][0]["name"] == "app");
        Vec::from_iter(pods.map(|pod| pod["spec"]["containers"][0]["command"][2].clone())) == [UNTIL_BROKEN]
    });
    wait_until_running(&t, BUSYBOX);
    let told = ["was rolled back", "became unhealthy", "has recovered"].map(|words| logged(&agent, words));
    assert_eq!(told, [1, 0, 0]);
    agent.assert_never_restarted();
}

#[test]
fn a_pod_that_breaks_later_is_reported_and_then_its_recovery() {
    let settings = json!({"health": {"rollback": true, "probation": "1s"}});
    let Scene { t, gitea, good } = Scene::start(tenant("restricted"), settings);
    let agent = Agent::of(&t);
    Outcome::of(t.croft.bare_command(&["status", "--wait", "--stable"]), "").succeeded();

    let pod = id_of(&ready_pods(&t, "app")[0]);
    // The container may end before kubectl does, so the flag is set a moment after.
    t.kubectl(&["exec", &pod, "--", "sh", "-c", "(sleep 2; echo >/flags/broken) >/dev/null 2>&1 &"], "");
    wait_for_status(&t, &["Unhealthy", "Deployment/web is unhealthy", "exit code 3"]).exited(1);
    assert!(gitea.wait_for_status(&good, "failure").contains("exit code 3"));
    assert_eq!(agent.web().metric("croft_unhealthy_objects"), 1.0);

    t.delete(&pod);
    gitea.wait_for_status(&good, "success");
    wait_until_live(&t, &good);
    assert_eq!(agent.web().metric("croft_unhealthy_objects"), 0.0);
    let told = ["was rolled back", "became unhealthy", "has recovered"].map(|words| logged(&agent, words));
    assert_eq!(told, [0, 1, 1]);
    agent.assert_never_restarted();
}

#[test]
fn a_commit_that_is_pushed_during_a_freeze_lands_when_the_freeze_ends() {
    let Scene { t, gitea, .. } = Scene::start(tenant("restricted"), json!({}));
    let croft = |arguments: &[&str]| Outcome::of(t.croft.bare_command(arguments), "").succeeded();
    croft(&["freeze", "--reason", "sale weekend"]);
    provide_image("localhost/busybox:frozen");
    let next = t.commit(&[running(UNTIL_BROKEN).with(IMAGE, "localhost/busybox:frozen")]);
    gitea.push(&t);
    assert!(gitea.wait_for_status(&next, "pending").contains("frozen"));
    assert_eq!(t.field("Deployment/web", IMAGE), BUSYBOX);

    croft(&["freeze", "--reason", "the sale is ending", "--for", "5s"]);
    wait_until_running(&t, "localhost/busybox:frozen");
    gitea.wait_for_status(&next, "success");
}
