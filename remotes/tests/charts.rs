//! Charts from repositories that `helm repo index` made.

use std::fs;
use std::sync::{Arc, Mutex};

use crate::support::*;

fn setup(versions: &[&str]) -> (FileServer, String, Client) {
    let server = FileServer::plain();
    versions.iter().for_each(|version| drop(server.add_chart("db", version, &[])));
    let url = server.url();
    (server, url.clone(), Client::allowing(&[&url]))
}

#[test]
fn charts_share_one_index_and_their_pins_need_no_server() {
    let (server, url, mut client) = setup(&["1.0.0", "2.0.0"]);
    let (db, web) = (server.add_chart("db", "1.1.0+b7", &[]), server.add_chart("web", "v0.1.0", &[]));
    let lines = Arc::new(Mutex::new(Vec::new()));
    let shown = Arc::clone(&lines);
    client.policy.progress = Some(Arc::new(move |line| shown.lock().unwrap().push(line.to_owned())));
    let ask = |session: &Session| {
        assert_eq!(*chart(session, &url, "db", "^1").unwrap().archive, db);
        assert_eq!(*chart(session, &format!("{url}/"), "web", "0.1.0").unwrap().archive, web);
        session.pins()
    };

    let pins = ask(&client.session(&[]));
    assert_eq!(server.take_requests(), ["200 index.yaml", "200 db-1.1.0+b7.tgz", "200 web-v0.1.0.tgz"]);
    let facts: Vec<_> =
        pins.iter().map(|pin| (pin.url.replace(&url, ""), &*pin.requested, &*pin.version, pin.floats())).collect();
    assert_eq!(facts, [("/db".into(), "^1", "1.1.0+b7", true), ("/web".into(), "0.1.0", "v0.1.0", false)]);
    assert_eq!(lines.lock().unwrap()[1], format!("fetching {url}/db-1.1.0+b7.tgz"));

    assert_eq!(ask(&client.session(&pins)), pins);
    assert_eq!(server.take_requests(), NOTHING);
    assert_eq!(ask(&client.session(&[])), pins);
    assert_eq!(client.refresh(&pins), pins);
    assert_eq!(server.take_requests(), ["304 index.yaml"; 2]);
    assert_eq!(chart(&client.session(&pins), &url, "db", "").unwrap().version, "2.0.0");
    assert_eq!(server.take_requests(), ["304 index.yaml", "200 db-2.0.0.tgz"]);
}

#[test]
fn nothing_is_contacted_or_read_from_the_cache_unless_it_is_allowed() {
    let (server, url, mut client) = setup(&["1.0.0"]);
    let pins = client.pins(|session| chart(session, &url, "db", "1.0.0"));
    client.policy.allowed = vec![entry(&format!("{url}/other")), entry("*")];
    let (before, session) = (server.connections(), client.session(&pins));
    let error = fails(chart(&session, &url, "db", "1.0.0"), NotAllowed, &format!("\nremotes:\n  - url: {url}"));
    fails(chart(&session, &url, "db", "1.0.0"), NotAllowed, "loopback");
    fails(client.failed_refresh(&pins), NotAllowed, "loopback");
    assert_eq!((session.pins(), session.failures(), server.connections()), (vec![], vec![error], before));
}

#[test]
fn a_range_moves_only_by_a_refresh_and_only_up() {
    let (server, url, client) = setup(&["1.0.0"]);
    let old = client.pins(|session| chart(session, &url, "db", "~1.0"));
    server.add_chart("db", "1.0.1", &[]);
    client.delete_cache();
    assert_eq!(chart(&client.session(&old), &url, "db", "~1.0").unwrap().version, "1.0.0");

    server.answer("db-1.0.1.tgz", Answer::Status(503));
    fails(client.failed_refresh(&old), Unavailable, "503");
    server.answer("db-1.0.1.tgz", None);
    let new = client.refresh(&old);
    assert_eq!(chart(&client.session(&[&new[..], &old].concat()), &url, "db", "~1.0").unwrap().version, "1.0.1");

    fs::remove_file(server.path().join("db-1.0.1.tgz")).unwrap();
    server.index(&[]);
    fails(client.failed_refresh(&new), Missing, "does not go down to 1.0.0");
    server.set_fault(Fault::Down);
    fails(client.failed_refresh(&new), Unavailable, "cannot reach");
    assert_eq!(chart(&client.session(&new), &url, "db", "~1.0").unwrap().version, "1.0.1");
}

#[test]
fn a_version_with_other_content_is_refused_until_its_digest_is_written() {
    let (server, url, client) = setup(&["1.0.0"]);
    let pins = client.pins(|session| chart(session, &url, "db", "1.0.0"));
    let changed = server.add_chart("db", "1.0.0", &[("values.yaml", "a: 1")]);

    assert_eq!(chart(&client.session(&pins), &url, "db", "1.0.0").unwrap().digest, pins[0].digest);
    fails(client.failed_refresh(&pins), Refused, "version 1.0.0 has changed");
    fails(chart(&client.session(&pins), &url, "db", "^1"), Refused, "version 1.0.0 has changed");
    client.delete_cache();
    let error = fails(chart(&client.session(&pins), &url, "db", "1.0.0"), Refused, "version 1.0.0 has changed");

    let (advice, session) = (error.remedy.rsplit(' ').next().unwrap(), client.session(&pins));
    assert_eq!(*chart(&session, &url, "db", advice).unwrap().archive, changed);
    server.take_requests();
    assert_eq!(client.refresh(&session.pins()), session.pins());
    assert_eq!(server.take_requests(), NOTHING);
}

#[test]
fn with_signers_a_chart_needs_its_digest() {
    let (server, url, mut client) = setup(&["1.0.0", "1.1.0"]);
    let pins = client.pins(|session| chart(session, &url, "db", "1.0.0"));
    client.policy.signers = Some(Default::default());
    let fixed = format!("1.0.0@{}", pins[0].digest);
    fails(chart(&client.session(&pins), &url, "db", "1.0.0"), Refused, &fixed);
    client.delete_cache();
    for version in [&fixed, &pins[0].digest] {
        assert_eq!(chart(&client.session(&[]), &url, "db", version).unwrap().version, "1.0.0");
    }
    fails(chart(&client.session(&[]), &url, "db", &format!("1.1.0@sha256:{}", "0".repeat(64))), Refused, "has changed");
    assert_eq!(server.take_requests().last().unwrap(), "200 db-1.1.0.tgz");
}

#[test]
fn what_is_not_there_is_named() {
    let (server, url, client) = setup(&["1.0.0"]);
    let session = client.session(&[]);
    fails(
        chart(&session, &url, "db", "2.x"),
        Missing,
        "/db 2.x: the repository has no such version; its newest is 1.0.0",
    );
    fails(chart(&session, &url, "bd", ""), Missing, "no chart of that name");
    fails(chart(&session, &url, "../db", ""), Refused, "not the name of a chart");
    for name in ["a", "b"] {
        fails(chart(&session, &format!("{url}/typo"), name, ""), Missing, "/typo/index.yaml answered HTTP 404");
    }
    assert_eq!(server.take_requests(), ["200 index.yaml", "404 typo/index.yaml"]);
}

#[test]
fn an_index_may_be_json_and_have_only_a_date() {
    let (server, url, client) = setup(&["1.0.0"]);
    server.index(&["--json"]);
    server.answer("index.yaml", Answer::Dated);
    client.refresh(&client.pins(|session| chart(session, &url, "db", "")));
    assert_eq!(server.take_requests(), ["200 index.yaml", "200 db-1.0.0.tgz", "304 index.yaml"]);
}

#[test]
fn an_entry_without_a_digest_is_pinned_by_its_archive_and_inherits_the_query() {
    let (server, url, client) = setup(&["1.0.0"]);
    server.put("a/index.yaml", "apiVersion: v1\nentries:\n  db:\n  - urls: [../db-1.0.0.tgz]\n    version: 1.0.0\n");
    let pins = client.refresh(&client.pins(|session| chart(session, &format!("{url}/a?key=1"), "db", "")));
    let asked =
        ["200 a/index.yaml?key=1", "200 db-1.0.0.tgz?key=1", "304 a/index.yaml?key=1", "304 db-1.0.0.tgz?key=1"];
    assert_eq!(server.take_requests(), asked);
    server.add_chart("db", "1.0.0", &[("values.yaml", "a: 1")]);
    fails(client.failed_refresh(&pins), Refused, "has changed");
}
