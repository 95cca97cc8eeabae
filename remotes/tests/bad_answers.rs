//! Servers that send what they should not.

use std::fs::File;
use std::io::Write;
use std::time::Duration;

use croft_remotes::limits;
use flate2::{Compression, write::GzEncoder};

use crate::support::*;

const ARCHIVE: &str = "db-1.0.0.tgz";

#[test]
fn a_bad_archive_is_refused_by_name_and_blocks_no_later_good_one() {
    let server = FileServer::plain();
    let (archive, url) = (server.add_chart("db", "1.0.0", &[]), server.url());
    let client = Client::allowing(&[&url]);
    let ask = || chart(&client.session(&[]), &url, "db", "1.0.0");
    for (answer, kind, words) in [
        (Answer::Cut, Unavailable, "db-1.0.0.tgz broke off"),
        (Answer::Endless("x"), Refused, "db-1.0.0.tgz is larger than the limit of 20 MiB"),
        (Answer::Redirect(format!("/{ARCHIVE}")), Refused, "db-1.0.0.tgz redirects more than 10 times"),
        (Answer::Redirect("file:///srv/db.tgz".into()), Refused, "redirects to something other than https"),
        (Answer::Status(304), Unavailable, "304"),
        (Answer::Status(206), Unavailable, "206"),
    ] {
        server.answer(ARCHIVE, answer);
        fails(ask(), kind, words);
    }
    server.answer(ARCHIVE, None);
    File::create(server.path().join(ARCHIVE)).unwrap().set_len(limits::ARCHIVE + 1).unwrap();
    fails(ask(), Refused, "larger than the limit");
    server.put(ARCHIVE, &archive[1..]);
    fails(ask(), Refused, "and the index says sha256:");
    server.put(ARCHIVE, &archive);
    assert_eq!(*ask().unwrap().archive, archive);
}

#[test]
fn a_bad_index_is_never_taken_for_a_short_one() {
    let server = FileServer::plain();
    let (url, client) = (server.url(), Client::allowing(&[&server.url()]));
    let ask = || chart(&client.session(&[]), &url, "db", "");
    let index =
        format!("apiVersion: v1\nentries:\n  db:\n  - urls: [a]\n    version: 1.0.0\n{}", "# padding\n".repeat(99));
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(index.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    server.put("index.yaml", index);
    server.put("index.yaml.gz", &gzip[..gzip.len() - 9]);
    for (answer, kind, words) in [
        (Answer::Cut, Unavailable, "index.yaml broke off"),
        (Answer::Gzipped, Unavailable, "index.yaml broke off"),
        (Answer::Endless("x"), Refused, "limit of 256 KiB"),
    ] {
        server.answer("index.yaml", answer);
        fails(ask(), kind, words);
    }
    assert_eq!(client.files(), [""; 0].map(std::path::PathBuf::from));

    server.answer("index.yaml", Answer::Gzipped);
    server.put("index.yaml.gz", gzip);
    server.put("a", "<html>");
    fails(ask(), Refused, "/a is not a gzipped archive");
}

#[test]
fn a_dripping_or_silent_server_costs_one_timeout() {
    let server = FileServer::plain();
    let (url, mut client) = (server.url(), Client::allowing(&[&server.url()]));
    client.policy.timeout = Duration::from_millis(500);
    server.answer("index.yaml", Answer::Drip);
    fails(chart(&client.session(&[]), &url, "db", ""), Unavailable, "did not arrive within 500ms");

    server.set_fault(Fault::SilentAfter(0));
    let session = client.session(&[]);
    for name in ["a.yaml", "b.yaml"] {
        fails(file(&session, &format!("{url}/{name}")), Unavailable, "did not arrive within 500ms");
    }
    assert!(!server.take_requests().iter().any(|request| request.contains("b.yaml")));
}

#[test]
fn neither_an_index_nor_a_redirect_leads_to_a_private_address_that_is_not_named() {
    let (server, other) = (FileServer::plain(), FileServer::plain());
    let (url, mut client) = (server.url(), Client::allowing(&[&server.url(), "*"]));
    other.put(ARCHIVE, server.add_chart("db", "1.0.0", &[]));
    for elsewhere in [other.url(), format!("http://localhost:{}", other.port())] {
        server.index(&["--url", &elsewhere]);
        fails(chart(&client.session(&[]), &url, "db", ""), NotAllowed, &format!("- url: {elsewhere}"));
        server.answer("a.yaml", Answer::Redirect(format!("{elsewhere}/{ARCHIVE}")));
        fails(file(&client.session(&[]), &format!("{url}/a.yaml")), NotAllowed, "is a loopback address");
    }
    server.index(&["--url", &format!("file://{}", other.path().display())]);
    fails(chart(&client.session(&[]), &url, "db", ""), Refused, "a URL that croft does not follow");
    assert_eq!(other.connections(), 0);

    server.index(&["--url", &other.url()]);
    client.policy.allowed.push(entry(&other.url()));
    chart(&client.session(&[]), &url, "db", "").unwrap();
}
