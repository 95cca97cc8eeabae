//! Getting messages to receivers that are slow, down or wrongly set up.

use std::process::Command;

use croft_tests::prelude::*;
use croft_tests::rollouts::wait_for_entry;

use super::{JOURNAL, wait_until_recorded, with_webhook};

#[test]
fn an_outage_of_the_receiver_is_shown_without_its_address_and_loses_nothing_across_a_restart() {
    let (t, receiver) = with_webhook();
    receiver.answer(Response::Refuse(503));
    let agent = t.run(&[config_map("a", "1")]);
    let status = wait_for_entry(&t, &["NotificationFailed", "Secret hook", "503"]).succeeded();
    let second = t.commit(&[config_map("a", "2")]);
    wait_until("it is queued", || t.field(JOURNAL, "/data").to_string().contains(&second));
    let logs = agent.kill().output();
    assert!(logs.contains("cannot notify webhook"));
    for shown in [logs, status.output(), t.get(STATE).to_string(), t.get(JOURNAL).to_string()] {
        assert!(!shown.contains(Receiver::SECRET_PART) && !shown.contains(&receiver.address[7..22]), "{shown}");
    }

    receiver.answer(Response::Accept);
    let _agent = t.croft.run();
    assert_eq!(receiver.expect(&["deployed", "deployed"])["revision"], second.as_str());
    let posts = receiver.posts();
    assert_eq!(posts[0].json["id"], posts[posts.len() - 2].json["id"], "a retry has the same id");
    wait_until("the note is gone", || t.stored_status()["notes"] == json!([]));
}

#[test]
fn a_receiver_that_hangs_holds_up_neither_the_sync_nor_another_and_a_stop_waits_for_it() {
    let (t, slow) = with_webhook();
    let quick = Receiver::start();
    t.croft.set("leaderElection", true);
    t.croft.set("notify", json!([{"provider": "webhook", "secretName": "hook"}, quick.target(&t, "webhook", "quick")]));
    slow.answer(Response::Hang);
    let leader = t.run(&[config_map("a", "1")]);
    slow.expect(&["deployed"]);
    let second = t.commit(&[config_map("a", "2")]);
    quick.expect(&["deployed", "deployed"]);
    leader.signal(Signal::TERM);
    slow.answer(Response::Accept);
    leader.wait().succeeded();
    let _successor = t.croft.run();
    wait_until_recorded(&t);
    // Only if the first try timed out on a slow machine is there a repeat, and then with its id.
    let mut ids = Vec::from_iter(slow.posts().into_iter().map(|post| post.json["id"].clone()));
    ids.dedup();
    assert_eq!((ids.len(), &slow.posts().last().unwrap().json["revision"]), (2, &json!(second)));
    assert_eq!(quick.events().len(), 2);
}

#[test]
fn sync_tells_once_keeps_what_it_could_not_send_and_costs_nothing_without_notify() {
    let (t, receiver) = with_webhook();
    t.deploy(&[config_map("a", "1")]);
    assert_eq!(receiver.events(), ["deployed"]);
    t.assert_settled();

    receiver.answer(Response::Refuse(404));
    t.deploy(&[config_map("a", "2")]).mentions(&["NotificationFailed", "404", "revoked"]);
    receiver.answer(Response::Accept);
    t.croft.sync();
    assert_eq!(receiver.events(), ["deployed", "deployed"]);

    receiver.answer(Response::Refuse(400));
    t.deploy(&[config_map("a", "3")]).mentions(&["that message is dropped"]);
    receiver.answer(Response::Accept);
    t.commit_files(&[("a.yaml", "kind: ConfigMap\ndata: [\n")]);
    t.croft.sync_fails();
    assert_eq!(receiver.expect(&["deployed", "deployed", "failed"])["dropped"], 1);

    for (key, off) in [("sync.dryRun", json!(true)), ("notify", json!([]))] {
        t.croft.set("sync.dryRun", false).set(key, off);
        let mut audit = t.audit();
        t.deploy(&[config_map("a", "4")]);
        let lines = audit.take().lines();
        assert!(!lines.iter().any(|line| line.contains("secrets") || line.contains("notify")), "{lines:?}");
    }
}

#[test]
fn a_webhook_is_signed_as_the_manual_says_and_a_private_ca_is_trusted() {
    let t = Tenant::new();
    let receiver = Receiver::with_tls(&t.plane);
    t.croft.set("notify", json!([receiver.target(&t, "webhook", "hook")]));
    let untrusted = t.deploy(&[config_map("a", "1")]);
    assert!(!untrusted.mentions(&["not trusted", "ca.crt"]).output().contains(Receiver::SECRET_PART));
    let ca = std::fs::read_to_string(t.plane.certificate()).unwrap();
    t.edit("Secret/hook", json!({"stringData": {"ca.crt": ca, "token": "sesame\r\n"}}));
    t.croft.sync();
    let post = receiver.posts().remove(0);
    let mut openssl = Command::new(croft_test_tools::program("openssl"));
    openssl.args(["dgst", "-sha256", "-hmac", "sesame", "-r"]);
    let digest = Outcome::of(openssl, str::from_utf8(&post.body).unwrap()).succeeded().stdout;
    assert_eq!(post.signature, Some(format!("sha256={}", &digest[..64])));
}

#[test]
fn each_chat_gets_its_own_form_with_no_mention_from_the_commit() {
    let t = Tenant::new();
    let chats = ["slack", "teams", "discord"].map(|provider| (provider, Receiver::start()));
    t.croft.set("notify", Vec::from_iter(chats.iter().map(|(provider, chat)| chat.target(&t, provider, provider))));
    t.commit_with_message(&[config_map("a", "1")], "Wake <!channel> @everyone <at>all</at>");
    t.croft.sync();
    for ((_, chat), place) in
        chats.iter().zip(["/blocks/1/text/text", "/attachments/0/content/body/1/inlines/0/text", "/content"])
    {
        let [post] = &chat.posts()[..] else { panic!("not one message") };
        let words = text(post.json.pointer(place).unwrap());
        assert!(words.contains("Wake") && words.contains("(Test)"), "{words}");
        assert!(!["<!channel>", "@everyone", "<at>"].iter().any(|ping| post.json.to_string().contains(ping)));
    }
    assert!(chats[2].1.posts()[0].target.ends_with("?wait=true"));
}

#[test]
fn a_missing_secret_shows_before_there_is_anything_to_tell_and_mends_without_a_restart() {
    let (t, receiver) = (Tenant::new(), Receiver::start());
    t.croft.set("notify", json!([{"provider": "slack", "secretName": "chat", "events": ["failed"]}]));
    t.croft.set("http.listen", "127.0.0.1:0");
    let agent = t.run(&[config_map("a", "1")]);
    wait_for_entry(&t, &["NotificationFailed", "Secret chat", "does not exist"]).succeeded();
    assert_eq!(Web::of(&agent).metric("croft_notification_faults"), 1.0);
    receiver.target(&t, "slack", "chat");
    wait_until("the note is gone", || t.stored_status()["notes"] == json!([]));
    assert!(receiver.posts().is_empty());
}

#[test]
fn somebody_elses_config_map_under_the_records_name_is_left_alone() {
    let (t, receiver) = with_webhook();
    let theirs = t.create(&config_map("croft-state-notify", "theirs"));
    t.deploy(&[config_map("a", "1")]).reported(JOURNAL, &["none are sent", "belongs to something else"]);
    assert!(t.get(JOURNAL) == theirs && receiver.posts().is_empty());
}
