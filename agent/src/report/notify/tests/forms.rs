use croft_config::NotifyEvent;
use croft_config::NotifyProvider::{Discord, Slack, Teams, Webhook};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::super::format::Letter;
use super::super::notification::Details;
use super::super::post::signature;
use super::{minute, notification};

const MARKUP: [&str; 16] = [
    "<!channel>",
    "<@U123>",
    "@everyone",
    "@here",
    "<at>all</at>",
    "&lt;!here&gt;",
    "```",
    "`",
    "[a](https://evil.test)",
    "{{DATE(2020-01-01T00:00:00Z)}}",
    "\n",
    "\u{202e}",
    "**bold**",
    "\u{1f600}",
    "\"\\",
    " ",
];

/// With `text` wherever somebody else's words go.
fn letter(text: &str) -> Letter {
    let mut notification = notification(NotifyEvent::Failed, minute(0));
    notification.details = Details::of([text; 5]);
    notification.commit.iter_mut().for_each(|commit| (commit.subject, commit.author) = (text.into(), text.into()));
    let link = format!("https://git.test/a|b/(c)>{}/commit/aaaa", "d".repeat(400)).parse().ok();
    Letter { notification, namespace: "n".repeat(63), name: "m".repeat(63), link, dropped: 7 }
}

fn units(text: &Value) -> usize {
    text.as_str().unwrap().encode_utf16().count()
}

fn is_inert(text: &str) -> bool {
    !["<", ">", "`", "@everyone", "@here", "&lt;", "{{", "\u{202e}"].iter().any(|markup| text.contains(markup))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_becomes_markup_or_makes_a_message_too_long(parts in proptest::collection::vec(proptest::sample::select(&MARKUP[..]), 1..20), times in 1..200usize) {
        let (hostile, plain) = (letter(&format!("x{}", parts.concat().repeat(times))), letter("x"));

        let (mut slack, mut expected) = (hostile.body(Slack), plain.body(Slack));
        let text = slack["blocks"][1]["text"]["text"].take();
        expected["blocks"][1]["text"]["text"].take();
        prop_assert!(is_inert(text.as_str().unwrap()) && units(&text) <= 3000);
        prop_assert_eq!(&slack["blocks"][1]["text"]["type"], "plain_text");
        prop_assert_eq!(slack, expected);

        let teams = hostile.body(Teams);
        prop_assert!(teams.to_string().len() < 28_000);
        for block in teams["attachments"][0]["content"]["body"].as_array().unwrap() {
            prop_assert_eq!(&block["inlines"][0]["type"], "TextRun");
            prop_assert!(is_inert(block["inlines"][0]["text"].as_str().unwrap()));
        }

        let (discord, expected) = (hostile.body(Discord), plain.body(Discord));
        let pieces = |body: &Value| Vec::from_iter(body["content"].as_str().unwrap().split("```").map(str::to_owned));
        let (found, expected) = (pieces(&discord), pieces(&expected));
        prop_assert!(found.len() == 3 && is_inert(&found[1]) && units(&discord["content"]) <= 2000);
        prop_assert_eq!((&found[0], &found[2]), (&expected[0], &expected[2]));
        prop_assert_eq!(&discord["allowed_mentions"], &json!({"parse": []}));
    }
}

#[test]
fn a_link_cannot_end_early_and_every_chat_says_what_was_dropped() {
    for provider in [Slack, Teams, Discord] {
        let body = letter("x").body(provider).to_string();
        assert!(body.contains("https://git.test/a%7Cb/%28c%29%3E") && body.contains("delivered: 7"), "{body}");
    }
}

#[test]
fn a_webhook_gets_the_text_as_it_was_written() {
    let body = letter("<a> @b").body(Webhook);
    assert_eq!((&body["subject"], &body["time"]), (&json!("<a> @b"), &json!("1970-01-01T00:00:00Z")));
    assert_eq!(body["message"], "Something: <a> @b; <a> @b; <a> @b; and 2 more");
}

#[test]
fn the_signature_is_the_hmac_of_rfc_4231() {
    let expected = "sha256=5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843";
    assert_eq!(signature(b"Jefe", b"what do ya want for nothing?"), expected);
}
