//! An index of 100 MB.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::time::Instant;

use crate::support::*;

const TEST: &str = "large_index::an_index_of_100_mb_is_read_once_in_little_memory";

/// The most memory that this process has held, in KiB.
fn peak() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

#[test]
fn an_index_of_100_mb_is_read_once_in_little_memory() {
    if let Some(url) = inner_value() {
        let mut client = Client::allowing(&[&url]);
        client.policy.timeout *= 10;
        // The client's thread and code are no part of what an index costs.
        file(&client.session(&[]), &format!("{url}/db-1.0.0.tgz")).unwrap();
        let before = peak();
        for (name, range) in [("db", "<=1.0.0"), ("web", "")] {
            let start = Instant::now();
            assert_eq!(chart(&client.session(&[]), &url, name, range).unwrap().version, "1.0.0");
            println!("{name}: {:?}, {} KiB more", start.elapsed(), peak().saturating_sub(before));
        }
        return assert!(peak().saturating_sub(before) <= 10 << 10);
    }
    let server = FileServer::plain();
    server.add_chart("db", "1.0.0", &[]);
    server.add_chart("web", "1.0.0", &[]);
    let real = fs::read_to_string(server.path().join("index.yaml")).unwrap();
    let (head, tail) = real.split_once("  db:\n").unwrap();
    // All of it belongs to the chart that is asked for, and what is kept of each entry would not fit either.
    let notes =
        "      - name: a-container-image\n        image: registry.example/team/application:1.2.3-debian-12-r4\n"
            .repeat(35);
    let (path, mut index) =
        ("releases/".repeat(50), BufWriter::new(File::create(server.path().join("index.yaml")).unwrap()));
    writeln!(index, "{head}  db:").unwrap();
    for number in 0..26_000 {
        let digest = format!("{number:064}");
        write!(index, "  - annotations:\n      images: |\n{}", notes.replace("      ", "        ")).unwrap();
        write!(index, "    digest: {digest}\n    urls:\n    - {path}{number}.tgz\n    version: 0.1.{number}\n")
            .unwrap();
    }
    index.write_all(tail.as_bytes()).unwrap();
    assert!(index.into_inner().unwrap().metadata().unwrap().len() > 100_000_000);

    println!("{}", run_alone(&[], TEST, &server.url()));
    assert_eq!(server.take_requests(), ["200 db-1.0.0.tgz", "200 index.yaml", "304 index.yaml", "200 web-1.0.0.tgz"]);
}
