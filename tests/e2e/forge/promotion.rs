//! `git.require`.

use croft_tests::rollouts::*;

use super::*;

fn requiring(name: &str) -> Scene {
    let scene = Scene::new();
    scene.t.croft.set("review.enabled", false).set("git.require.statuses", json!([name]));
    scene
}

fn version(number: u32) -> [(&'static str, String); 1] {
    [("version.yaml", yaml(config_map("version", &number.to_string())))]
}

#[test]
fn the_newest_commit_that_has_passed_is_deployed_and_no_status_takes_it_back() {
    let scene @ Scene { t, gitea } = &requiring("ci");
    let [one, two, three] = [1, 2, 3].map(|number| scene.push("main", &version(number)));
    let deployed = || t.find("ConfigMap/version").map(|live| text(&live["data"]["key"]).to_owned());
    t.croft.sync_fails().problem_with_reason("Deferred", &[&three[..7], "ci, which is not set", "approve --revision"]);
    assert_eq!(deployed(), None);

    for (commit, state) in [(&one, "success"), (&two, "pending"), (&two, "success"), (&three, "failure")] {
        gitea.set_status(commit, "ci", state);
    }
    t.croft.sync_fails().problem_with_reason("Deferred", &[&three[..7], "ci, which has failed"]);
    assert_eq!(deployed().unwrap(), "2");
    let status = t.croft.status().exited(1).json();
    assert_eq!([&status["revision"], &status["waiting"]["cause"]], [&json!(two), &json!("Requirement")]);

    // Neither a merged branch's commit nor a forge that cannot be asked lets anything through.
    gitea.set_status(&two, "ci", "failure");
    let side = scene.push("side", &[("side.yaml", yaml(config_map("side", "1")))]);
    gitea.set_status(&side, "ci", "success");
    t.git(&["merge", "--quiet", "--no-ff", "--message", "Merge [skip ci]", "side"]);
    gitea.push(t);
    t.croft.sync_fails().problem_with_reason("Deferred", &["never get", "skips CI"]);
    let four = scene.push("main", &version(4));
    gitea.set_status(&four, "ci", "success");
    t.edit("Secret/forge", json!({"stringData": {"token": "revoked"}}));
    let agent = t.croft.run();
    wait_for_entry(t, &["StatusUnknown", "401"]);
    t.edit_field("ConfigMap/version", "/data/key", "by hand");
    t.wait_for_field("ConfigMap/version", "/data/key", "2");
    assert!(!t.exists("ConfigMap/side"));

    // A tip that does not load is passed over, whatever its status.
    let broken = scene.push("main", &[("broken.yaml", "kind: [\n".into()), version(9)[0].clone()]);
    gitea.set_status(&broken, "ci", "success");
    t.edit("Secret/forge", json!({"stringData": {"token": gitea.token}}));
    t.wait_for_field("ConfigMap/version", "/data/key", "4");
    gitea.set_status(&broken, "ci", "failure");
    let five = scene.push("main", &[("broken.yaml", String::new()), version(5)[0].clone()]);
    wait_until("the forge says what it waits for", || {
        gitea.wait_for_status(&five, "pending").contains("waits for the status ci")
    });

    t.croft.exec(&["approve", "--revision", &five]).succeeded();
    wait_until_live(t, &five);
    gitea.wait_for_status(&five, "success");
    let mut audit = t.audit();
    t.edit_field("ConfigMap/version", "/data/key", "by hand");
    t.wait_for_field("ConfigMap/version", "/data/key", "5");
    audit.take().filter(|request| request.name == "forge").assert_none();

    // After `git pull`, the first parent of the tip is a commit that lacks what is deployed.
    t.git(&["branch", "pulled", &four]);
    let beside = scene.push("pulled", &[("beside.yaml", yaml(config_map("beside", "1")))]);
    gitea.set_status(&beside, "ci", "success");
    t.git(&["checkout", "--quiet", "pulled"]);
    t.git(&["merge", "--quiet", "--message", "Merge main", "main"]);
    let merge = t.git(&["rev-parse", "HEAD"]);
    gitea.push(t);
    agent.stop();
    t.croft.sync_fails().problem_with_reason("Deferred", &[&merge[..7], "ci, which is not set"]);
    assert_eq!(deployed().unwrap(), "5");
}

#[test]
fn a_rollback_by_hand_lasts_until_a_later_commit_qualifies() {
    let scene @ Scene { t, gitea } = &requiring("ci");
    let pass = |number| {
        let commit = scene.push("main", &version(number));
        gitea.set_status(&commit, "ci", "success");
        commit
    };
    pass(1);
    let _agent = t.croft.run();
    wait_until_live(t, &t.git(&["rev-parse", "HEAD"]));
    wait_until_live(t, &pass(2));
    let three = scene.push("main", &version(3));
    wait_until_seen(t, &three);
    let roll_back = || {
        t.croft.exec(&["rollback", &t.git(&["rev-list", "--max-parents=0", "HEAD"]), "--reason", "a test"]).succeeded();
        t.wait_for_field("ConfigMap/version", "/data/key", "1");
    };
    roll_back();
    t.croft.exec(&["resume", "--rollback"]).succeeded();
    t.wait_for_field("ConfigMap/version", "/data/key", "2");

    roll_back();
    let four = scene.push("main", &version(4));
    gitea.set_status(&three, "ci", "success");
    wait_for_entry(t, &[&three[..7], "for the rollback to end"]);
    assert_eq!(t.field("ConfigMap/version", "/data/key"), "1");
    gitea.set_status(&four, "ci", "success");
    wait_until_live(t, &four);
}

#[test]
fn a_commit_that_staging_has_replaced_within_the_time_is_left_out() {
    let staging = Tenant::new();
    let scene @ Scene { t, gitea } = &requiring(&format!("croft/{}/croft", staging.name));
    connect(&staging, gitea);
    let one = scene.push("main", &version(1));
    staging.croft.sync();
    let two = scene.push("main", &[("bad.yaml", yaml(invalid_web()))]);
    staging.croft.sync_fails();
    gitea.wait_for_status(&two, "failure");

    t.croft.set("git.require.for", "1h");
    t.croft.sync_fails().problem_with_reason("Deferred", &["which has failed"]);
    t.croft.set("git.commit", one.as_str());
    t.croft.sync_fails().problem_with_reason("Deferred", &["until 20", "successful for long enough"]);

    // Just long enough for the first commit to have been replaced, and short enough to be over.
    let second_of = |commit: &str| seconds(text(&gitea.statuses(commit)[0]["created_at"]));
    let duration = second_of(&two) - second_of(&one) + 1;
    wait_until("that time is over", || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() > second_of(&one) + duration);
    t.croft.set("git.commit", "").set("git.require.for", format!("{duration}s")).sync_fails();
    assert!(!t.exists("ConfigMap/version"));
    t.croft.set("git.require.for", "0s").sync_fails();
    assert!(t.exists("ConfigMap/version"));
}

fn seconds(time: &str) -> u64 {
    let mut date = std::process::Command::new("date");
    date.args(["+%s", "--date", time]);
    Outcome::of(date, "").succeeded().stdout.trim().parse().unwrap()
}
