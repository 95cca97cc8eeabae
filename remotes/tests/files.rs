//! Files by their URL.

use croft_remotes::limits;

use crate::support::*;

#[test]
fn a_file_stays_as_pinned_until_a_refresh() {
    let server = FileServer::plain();
    let (url, client) = (server.put("a.yaml", "one"), Client::allowing(&[&server.url()]));
    let session = client.session(&[]);
    file(&session, &url).unwrap();
    let old = client.refresh(&session.pins());
    server.put("a.yaml", "two");
    assert_eq!([file(&session, &url), file(&client.session(&old), &url)].map(Result::unwrap), ["one"; 2]);
    assert_eq!(server.take_requests(), ["200 a.yaml", "304 a.yaml"]);

    client.delete_cache();
    fails(file(&client.session(&old), &url), Refused, "its content has changed");
    let new = client.refresh(&old);
    server.set_fault(Fault::Down);
    assert_eq!(file(&client.session(&new), &url).unwrap(), "two");
}

#[test]
fn a_web_page_an_endless_file_and_any_file_under_signers_are_refused() {
    let server = FileServer::plain();
    let (url, mut client) = (server.put("a", "\n<!DOCTYPE html>"), Client::allowing(&[&server.url()]));
    fails(file(&client.session(&[]), &url), Missing, "a web page");
    server.answer("a", Answer::Endless("x"));
    fails(file(&client.session(&[]), &format!("{url}?token=marker")), Refused, "larger than the limit of 20 MiB");
    client.policy.signers = Some(Default::default());
    fails(file(&client.session(&[]), &url), Refused, "git.verifySecretName");
    assert_eq!(server.take_requests().len(), 2);
}

#[test]
fn one_load_asks_for_a_bounded_number_of_remotes() {
    let session = Client::allowing(&[]).session(&[]);
    for number in 0..limits::REQUESTS {
        fails(file(&session, &format!("https://h.example/{number}")), NotAllowed, "- url: https://h.example");
    }
    fails(file(&session, "https://h.example/more"), Refused, "at most 500 remotes");
}

#[test]
fn a_pin_is_stored_in_this_form() {
    let stored = r#"{"kind":"repository","url":"git@h.example:a","requested":"v1","version":"v1","digest":"abc"}"#;
    assert_eq!(serde_json::to_string(&serde_json::from_str::<Pin>(stored).unwrap()).unwrap(), stored);
}
