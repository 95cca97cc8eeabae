//! The largest webhook that a forge sends.

use croft_tests::prelude::*;
use croft_tests::rollouts::wait_until_live;

const BODY_BYTES: usize = 20_000_000;
/// `head -c 20000000 /dev/zero | tr '\0' x | openssl dgst -sha256 -hmac token`
const SIGNATURE: &str = "sha256=39aafeac37f6b3d2dcebdbb53b9bb460a0ed333e32672e5b23d2dac701d76162";

/// Without the pages of the program's own file, which come and go with the code that runs.
fn peak_data_kib(agent: &Process) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", agent.pid())).unwrap();
    let kib = |name| status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
    let [peak, files]: [usize; 2] = ["VmHWM:", "RssFile:"].map(|name| kib(name).unwrap());
    peak - files
}

#[test]
fn a_signed_body_of_20_mb_starts_a_fetch_and_is_not_kept_in_memory() {
    let t = Tenant::new();
    t.create(&object("v1", "Secret", "hook").with("/stringData/token", "token"));
    t.croft.set("git.pollInterval", "1h").set("webhook.secretName", "hook").set("http.listen", "127.0.0.1:0");
    let first = t.commit(&[config_map("a", "1")]);
    let agent = t.croft.run();
    wait_until_live(&t, &first);
    t.commit(&[config_map("a", "2")]);

    let before = peak_data_kib(&agent);
    let reply = Web::of(&agent).send("POST", "/hook", &[("x-hub-signature", SIGNATURE)], &"x".repeat(BODY_BYTES));
    assert_eq!(reply.unwrap().code, 202);
    let grown = peak_data_kib(&agent).saturating_sub(before);
    assert!(grown < BODY_BYTES / 2 / 1024, "{grown} KiB more");
    t.wait_for_field("ConfigMap/a", "/data/key", "2");
}
