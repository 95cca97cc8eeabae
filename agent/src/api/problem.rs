//! A failed request as a problem, in words that are safe to show.

use super::{AccessError, Status};
use crate::model::problem::{Problem, Reason};
use crate::model::text::some_of;

impl AccessError {
    pub fn problem(&self, secret: bool) -> Problem {
        let error = match self {
            Self::Denied(denial) => return Problem::new(Reason::MissingRights, denial.to_string()),
            Self::Api(error) => error,
        };
        let cause = error.status().filter(|_| secret).map_or_else(|| error.to_string(), without_values);
        let (reason, remedy) = match error.code() {
            _ if error.is_outage() => (Reason::Unavailable, "croft tries again"),
            Some(403) => (Reason::Forbidden, "Change the manifest, or the rule that forbids it"),
            Some(404) => (Reason::Invalid, "Create what is missing, or change the manifest"),
            _ => (Reason::Invalid, "Correct the manifest"),
        };
        Problem::new(reason, format!("{}. {remedy}", crate::model::text::one_line(cause.trim_end_matches('.'), 2000)))
    }
}

/// The server, a policy or a webhook may quote a value in any form, old or new, whole or in part. So nothing is
/// searched for and masked: only those parts of the answer are kept that cannot hold a value.
fn without_values(status: &Status) -> String {
    const WITHHELD: &str = "the server's own words are withheld, as they may quote a secret value";
    let message = &status.message;
    let until = |marker: &str| message.find(marker).map(|at| &message[..at + marker.len()]);
    if let Some(who) = ["denied request", "denied the request", "failed calling webhook"]
        .into_iter()
        .filter_map(until)
        .min_by_key(|s| s.len())
    {
        return format!("{who} ({WITHHELD})");
    }
    if message.contains("failed to create typed patch object") {
        let place = message.split_once("): ").and_then(|(_, rest)| rest.split(": ").next());
        return format!(
            "{} is unknown or has the wrong type ({WITHHELD})",
            without_list_keys(place.unwrap_or("a field").trim_start_matches('.'))
        );
    }
    if matches!(status.code, 401 | 404 | 429)
        || status.retry_at.is_some()
        || message.contains("is forbidden: exceeded quota")
    {
        return message.clone();
    }
    let fields = status.details.causes.iter().filter(|cause| !cause.field.is_empty());
    match some_of(fields.map(|cause| format!("{} ({})", cause.field, cause.reason)), 5) {
        fields if fields.is_empty() => {
            format!("the server refused it with HTTP {} {} ({WITHHELD})", status.code, status.reason)
        }
        fields => format!("the server refused {fields} ({WITHHELD})"),
    }
}

/// The server names an item of a list by the values of its keys, as in `ports[port="x"]`.
fn without_list_keys(path: &str) -> String {
    let (mut shown, mut rest) = (String::new(), path);
    while let Some((before, after)) = rest.split_once('[') {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let end = after.find(|c| {
            let is_literal = std::mem::replace(&mut is_escaped, false);
            is_escaped = !is_literal && c == '\\';
            is_quoted ^= !is_literal && c == '"';
            !is_quoted && c == ']'
        });
        shown += before;
        shown += "[]";
        rest = end.map_or("", |end| &after[end + 1..]);
    }
    shown + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_a_value_survives() {
        let answers = [
            (
                422,
                "secrets \"s\" is forbidden: ValidatingAdmissionPolicy 'p' with binding 'b' denied request: hunter2",
                "'p'",
            ),
            (400, "admission webhook \"w\" denied the request: saw [104 117] hunter2 denied request", "\"w\""),
            (
                500,
                "failed to create typed patch object (n/s; /v1, Kind=Secret): .data.pin: expected string, got hunter2",
                "data.pin",
            ),
            (
                500,
                r#"failed to create typed patch object (n/s): .ports[port="a\"]hunter2",protocol="TCP"].port: expected"#,
                "ports[].port is",
            ),
            (500, r#"failed to create typed patch object (n/s): .env[name="hunter2: x"].value: expected"#, "env[] is"),
            (400, "illegal base64 data: hunter2", "400"),
        ];
        for (code, message, kept) in answers {
            let shown = without_values(&Status { code, message: message.into(), ..Status::default() });
            assert!(shown.contains(kept) && !shown.contains("hunter2") && !shown.contains("104"), "{shown}");
        }
    }
}
